// Enrolling someone: at the camera, or from photos.

import { $, api, change, counted, el, face, note, sentence, setText, toast } from "./common.js";

const MAX_PHOTOS = 30;
const PHOTO_SIDE = 1280; // pixels; a board decodes a phone's full-size photo very slowly

const form = $("#enrol-start"), progress = $("#enrol-progress"), result = $("#enrol-result");
let current = null; // the id of the enrolment that is shown

export function enter() {
  $("#enrol-stage").append($("#stage"), $("#hint"));
  result.hidden = true;
}

export function update() {}

/** Show the enrolment in the answer of api/live, if one is going on. */
export function show({ enrolment, state }) {
  const [began, ended] = [enrolment && enrolment.id !== current, !enrolment && current];
  current = enrolment?.id ?? null;
  form.hidden = Boolean(enrolment);
  progress.hidden = !enrolment;
  $("button.primary", form).disabled = state !== "live";
  if (ended) $("h1", form).focus({ preventScroll: true });
  if (!enrolment) return;
  const { id, name, views, wanted, advice } = enrolment, shots = $("#shots");
  if (began) {
    shots.replaceChildren();
    $("h2", progress).focus({ preventScroll: true });
  }
  while (shots.children.length < views) shots.append(face(`api/enrolment/${shots.children.length}?of=${id}`));
  setText($("h2", progress), `${name}: ${views} of ${counted(wanted, "view")}`);
  setText($("#advice"), sentence(advice));
  Object.assign($("progress"), { max: wanted, value: views });
  $("#enrol-save").disabled = !views;
}

function showResult(answer, notes = []) {
  notes = [...notes, ...(answer?.notes ?? [])];
  result.hidden = !answer && !notes.length;
  result.replaceChildren(el("h2", {}, answer?.message ?? "Nothing was enrolled"), el("ul", { className: "note" }, notes.map((text) => el("li", {}, text))));
  if (answer) {
    result.append(note("Add more views on another day, or in other light."));
    form.reset();
  }
}

/** The photo as a small upright JPEG, which also leaves its location and other metadata on the phone. */
async function reduced(file) {
  const photo = await createImageBitmap(file);
  const scale = Math.min(1, PHOTO_SIDE / Math.max(photo.width, photo.height));
  const canvas = el("canvas", { width: Math.ceil(photo.width * scale), height: Math.ceil(photo.height * scale) });
  const context = Object.assign(canvas.getContext("2d"), { fillStyle: "white", imageSmoothingQuality: "high" });
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(photo, 0, 0, canvas.width, canvas.height);
  photo.close();
  return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.9));
}

const report = (error) => toast(error.message, "failed");

form.onsubmit = (event) => {
  event.preventDefault();
  result.hidden = true;
  api("enrolment", { name: form.person.value }).then(() => scrollTo(0, 0), report);
};
$("#enrol-cancel").onclick = () => api("enrolment/cancel", {}).catch(report);
$("#enrol-save").onclick = async () => showResult(await change("enrolment/save", { id: current }));
$("#choose").onclick = () => form.reportValidity() && $("#files").click();
$("#files").onchange = async ({ target }) => {
  const files = [...target.files], upload = new FormData(), unread = [];
  target.value = "";
  if (files.length > MAX_PHOTOS) return toast(`Choose at most ${MAX_PHOTOS} photos at a time.`, "failed");
  toast("Reading the photos…", "busy");
  upload.append("name", form.person.value);
  for (const file of files) {
    await reduced(file).then(
      (photo) => upload.append("photos", photo, file.name),
      () => unread.push(`${file.name}: not used: this browser cannot read it as a picture`),
    );
  }
  toast("");
  showResult(upload.has("photos") ? await change("photos", upload) : null, unread);
};
