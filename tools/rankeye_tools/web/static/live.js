// The live picture with its boxes, and aiming: rotation and areas to ignore.

import { $, api, ask, board, button, el, refresh, setText, toast } from "./common.js";

const CURTAINS = {
  starting: "Waiting for the first frame…",
  lost: "The camera is gone",
  ended: "The source has ended",
  offline: "No connection to the board",
};
const MIN_AREA = 0.02; // of the picture's side; a smaller drag was meant as a tap

const stage = $("#stage"), picture = $("img", stage);
let size = null; // of the rotated picture, in the pixels that boxes and areas use
export let shownFrame = -1;

export function enter() {
  $("#live > div").append(stage, $("#hint"));
  update();
}

export function update() {
  $("#welcome").hidden = board.kind !== "faces" || board.names.length > 0;
  $("#rotate").hidden = board.kind !== "faces";
  drawAreas();
  $("#area-list").replaceChildren(...board.ignore_areas.map((area, index) => {
    const others = board.ignore_areas.filter((other) => other !== area);
    const remove = button("Remove", () => save({ ignore_areas: others }).then(() => $("#draw").focus()), "quiet");
    remove.ariaLabel = `Remove area ${index + 1}`;
    return el("li", {}, el("span", {}, `Area ${index + 1} `, el("span", { className: "note" }, `${area[2]}×${area[3]} at ${area[0]},${area[1]}`)), remove);
  }));
}

/** Show the answer of api/live. */
export async function show(now) {
  showCurtain(now.state, now.problem);
  if (now.picture) {
    picture.src = now.picture;
    await picture.decode().catch(() => {}); // so that the boxes move with the picture
    picture.hidden = false;
    shownFrame = now.frame;
    if (String(size) !== String(now.size)) {
      size = now.size;
      stage.style.setProperty("--shape", `${size[0]} / ${size[1]}`);
      drawAreas();
    }
  }
  const seen = now.sightings ?? [];
  $("#overlay").replaceChildren(...seen.map(({ box, kind, label }) => {
    const edges = `${box[1] < size[1] * 0.1 ? "high" : ""} ${box[0] > size[0] * 0.7 ? "right" : ""}`;
    return placed(el("div", { className: `box ${kind} ${edges}` }, el("span", {}, label)), box);
  }));
  const chips = seen.map(({ kind, label }) => el("span", { className: `chip ${kind}` }, label));
  const absence = now.state !== "live" ? "No picture to tell from" : board.kind === "faces" ? "Nobody" : "Nothing";
  $("#in-view").replaceChildren(...(chips.length ? chips : [absence]));
  setText($("#hint"), now.enrolment ? "" : now.hint ?? "");
  const pace = now.state === "live" && `${now.milliseconds.toFixed(1)} ms a frame · ${now.rate.toFixed(now.rate < 2 ? 1 : 0)} fps · ${size.join("×")}`;
  setText($("#pace"), pace || "");
  $("#counts").hidden = !now.counts;
  $("#counts dl").replaceChildren(...(now.counts ?? []).flatMap(([name, count]) => [el("dt", {}, name), el("dd", {}, count.toLocaleString())]));
}

export function showCurtain(state, problem) {
  $("#curtain").hidden = state === "live";
  setText($("#curtain strong"), CURTAINS[state] ?? "");
  setText($("#curtain span"), problem ?? "");
  if (state === "offline") {
    shownFrame = -1; // the board may restart, and count from 0 again
    for (const stale of ["#overlay", "#in-view", "#pace", "#hint"]) $(stale).replaceChildren();
  }
}

function placed(element, [x, y, width, height]) {
  const [across, down] = size.map((side) => (pixels) => `${(100 * pixels) / side}%`);
  Object.assign(element.style, { left: across(x), top: down(y), width: across(width), height: down(height) });
  return element;
}

function drawAreas(...draft) {
  const areas = size ? [...board.ignore_areas, ...draft] : [];
  $("#areas").replaceChildren(...areas.map((area, index) => placed(el("div", { className: "area" }, `${index + 1}`), area)));
}

async function save(settings) {
  try {
    await api("settings", settings);
    await refresh();
  } catch (error) {
    toast(error.message, "failed");
  }
}

function setDrawing(on) {
  stage.classList.toggle("drawing", on);
  $("#draw").ariaPressed = on;
  $("#draw-help").hidden = !on;
  if (on) stage.scrollIntoView({ block: "nearest" });
  drawAreas();
}

function addArea(area) {
  setDrawing(false);
  return save({ ignore_areas: [...board.ignore_areas, area] });
}

/** The pixel of the picture that is under a finger, or the nearest one. */
function pixelAt(event) {
  const { left, top, width, height } = stage.getBoundingClientRect();
  const shares = [(event.clientX - left) / width, (event.clientY - top) / height];
  return shares.map((share, axis) => Math.round(Math.min(Math.max(share, 0), 1) * size[axis]));
}

stage.onpointerdown = (down) => {
  if (!stage.classList.contains("drawing") || !size) return;
  const [startX, startY] = pixelAt(down);
  const areaTo = (event) => {
    const [x, y] = pixelAt(event);
    return [Math.min(x, startX), Math.min(y, startY), Math.abs(x - startX), Math.abs(y - startY)];
  };
  stage.setPointerCapture(down.pointerId);
  stage.onpointermove = (move) => drawAreas(areaTo(move));
  stage.onpointerup = stage.onpointercancel = (up) => {
    stage.onpointermove = stage.onpointerup = stage.onpointercancel = null;
    const area = areaTo(up);
    if (up.type === "pointerup" && area[2] > MIN_AREA * size[0] && area[3] > MIN_AREA * size[1]) addArea(area);
    else drawAreas();
  };
};

$("#type-area").onclick = async () => {
  const labels = ["Left", "Top", "Width", "Height"];
  const fields = labels.map((name, index) =>
    el("label", {}, name, el("input", { name, type: "number", min: index < 2 ? 0 : 1, max: size?.[index % 2] ?? "", required: true })));
  const answer = await ask("An area to ignore, in pixels", el("div", { className: "numbers" }, fields), "Add");
  if (answer) addArea(labels.map((name) => Number(answer[name]))).then(() => $("#draw").focus());
};
$("#draw").onclick = () => setDrawing(!stage.classList.contains("drawing"));
$("#rotate").onclick = () => save({ rotate: (board.rotate + 90) % 360 });
addEventListener("hashchange", () => setDrawing(false));
