// What every page uses: building elements, calling the board, dialogs and messages.

export const $ = (selector, within = document) => within.querySelector(selector);

/** An element. Children that are strings become text, never markup, so a name cannot run as code. */
export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

/** Screen readers repeat a status whenever it is set, so it is set only when it differs. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const counted = (count, one) => `${count.toLocaleString()} ${one}${count === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const timeOf = (at) => new Date(at * 1000).toLocaleTimeString([], { hour: "numeric", minute: "2-digit" });

export function dayOf(at, style = { weekday: "long", day: "numeric", month: "long" }) {
  const date = new Date(at * 1000), day = new Date();
  for (const word of ["Today", "Yesterday"]) {
    if (date.toDateString() === day.toDateString()) return word;
    day.setDate(day.getDate() - 1);
  }
  return date.toLocaleDateString([], style);
}

export const whenOf = (at) => `${dayOf(at, { day: "numeric", month: "short" })}, ${timeOf(at)}`;

export const face = (src, alt = "") => el("img", { className: "face", src, alt, loading: "lazy" });
export const note = (...text) => el("p", { className: "note" }, ...text);
export const button = (text, onclick, className = "") => el("button", { type: "button", className, onclick }, text);
export const empty = (title, text, ...more) => el("div", { className: "empty card" }, el("strong", {}, title), text, ...more);
export const spinner = () => el("p", { className: "empty busy" }, "Loading…");
export const failure = (error, retry) => empty("That did not load", error.message, button("Try again", retry));

/** What the board last said of itself; see `overview` in app.py. It fires "change" on a new version. */
export const board = Object.assign(new EventTarget(), { names: [] });

export async function refresh() {
  Object.assign(board, await api("overview"));
  board.dispatchEvent(new Event("change"));
}

/** GET api/PATH, or POST `body`. A failure throws an Error with the HTTP `status`, which is 0 if offline. */
export async function api(path, body) {
  const request = { headers: { "X-Requested-With": "rankeye" } };
  if (body === undefined) request.signal = AbortSignal.timeout(10000);
  else if (body instanceof FormData) Object.assign(request, { method: "POST", body });
  else {
    Object.assign(request, { method: "POST", body: JSON.stringify(body) });
    request.headers["Content-Type"] = "application/json";
  }
  let response;
  try {
    response = await fetch(`api/${path}`, request);
  } catch {
    throw Object.assign(new Error("The board does not answer."), { status: 0 });
  }
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  if (response.status === 401 && path !== "login") board.dispatchEvent(new Event("locked"));
  throw Object.assign(new Error(error), { status: response.status });
}

let toastTimer;

/** A message at the foot of the page. `kind` is "", "failed", or "busy", which stays until it is replaced. */
export function toast(text, kind = "", action = null) {
  const box = $("#toast");
  clearTimeout(toastTimer);
  box.className = kind;
  box.replaceChildren(...[text && el("span", {}, text), action].filter(Boolean));
  if (kind !== "busy") toastTimer = setTimeout(() => box.replaceChildren(), 8000);
}

/**
 * Show a form in a dialog. It resolves to its fields, with the pressed button's value as `choice`, or to null
 * if cancelled. `content` may hold buttons too.
 */
export function ask(title, content, confirm, className = "primary") {
  const dialog = $("dialog");
  return new Promise((resolve) => {
    const finish = (answer) => {
      dialog.close();
      resolve(answer);
    };
    const submit = el("button", { className }, confirm);
    const buttons = el("div", { className: "row" }, submit, button("Cancel", () => finish(null)));
    const form = el("form", {}, el("h2", { id: "dialog-title" }, title), content, buttons);
    form.onsubmit = (event) => {
      event.preventDefault();
      finish({ ...Object.fromEntries(new FormData(form)), choice: event.submitter?.value });
    };
    // Enter in a field would press the first button, which may be a shortcut for another answer.
    form.onkeydown = (event) => {
      if (event.key === "Enter" && event.target.matches("input")) {
        event.preventDefault();
        form.requestSubmit(submit);
      }
    };
    dialog.oncancel = () => resolve(null);
    dialog.replaceChildren(form);
    dialog.showModal();
  });
}

export function nameField(label, value = "") {
  return el("label", {}, label, el("input", { name: "person", value, maxLength: 60, required: true, autocomplete: "off" }));
}

/**
 * Ask the board for a change, and tell the user how it went. If the board doubts it, they are asked once more.
 * It resolves to the board's answer, or to null if nothing changed.
 */
export async function change(path, body, anyway = false) {
  toast("Working…", "busy");
  try {
    const answer = await api(anyway ? `${path}?anyway=1` : path, body);
    if (answer.doubt) {
      toast("");
      const sure = await ask("Are you sure?", el("p", {}, answer.doubt), "Teach it anyway");
      return sure && change(path, body, true);
    }
    await refresh();
    toast(answer.message, "", path !== "undo" && button("Undo", undo, "quiet"));
    return answer;
  } catch (error) {
    toast(error.message, "failed");
    return null;
  }
}

// It names the change, so that it cannot undo one that was made from another phone meanwhile.
export const undo = () => change("undo", { change: board.last_change?.id });
