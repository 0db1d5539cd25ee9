// Who came and when, and correcting it.

import { $, api, ask, board, button, change, counted, dayOf, el, empty, face, failure, nameField, note, spinner, timeOf, whenOf } from "./common.js";

const EVERYONE = "all", STRANGERS = "strangers", PERSON = "name:";
const SHORTCUTS = 12; // names that the dialog offers as buttons

const filters = $("#filters"), list = $("#visit-list");
let asked = 0; // counts requests, so that a slow answer cannot replace a newer one
let busy = false; // whether the user has ticked or loaded something that a redraw would lose

const snapshot = (visit) => face(`api/visits/${visit.id}/snapshot?size=${visit.snapshot ?? ""}`);

export function enter() {
  busy = false;
  list.replaceChildren(spinner());
  update();
}

/** The list follows the log, except while the user is working in it. */
export function update() {
  const chosen = filters.who.value;
  const options = [["Everyone", EVERYONE], ["Strangers", STRANGERS], ...board.names.map((name) => [name, PERSON + name])];
  if (String(options.map(([, value]) => value)) !== String([...filters.who.options].map(({ value }) => value))) {
    filters.who.replaceChildren(...options.map(([text, value]) => new Option(text, value, false, value === chosen)));
  }
  $("#retention").textContent = `Visits are kept on the board for ${counted(board.days, "day")}, or until they fill ${board.megabytes} MB.`;
  if (!busy) load();
}

async function load(earlier = []) {
  const who = filters.who.value, query = new URLSearchParams(), request = ++asked;
  if (filters.day.value) {
    const day = new Date(`${filters.day.value}T00:00`);
    query.set("start", day / 1000);
    query.set("end", day.setDate(day.getDate() + 1) / 1000);
  }
  if (who.startsWith(PERSON)) query.set("name", who.slice(PERSON.length));
  if (earlier.length) query.set("before", earlier.at(-1).id);
  let content;
  try {
    const answer = await api(`${who === STRANGERS ? "strangers" : "visits"}?${query}`);
    content = who === STRANGERS ? showGroups(answer.groups) : showDays([...earlier, ...answer.visits], answer.more);
  } catch (error) {
    content = [failure(error, enter)];
  }
  if (request !== asked) return;
  const focused = list.contains(document.activeElement) && document.activeElement.id;
  list.replaceChildren(...content);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

function showDays(visits, more) {
  if (!visits.length) {
    const filtered = filters.day.value || filters.who.value !== EVERYONE;
    return [filtered ? empty("No such visits", "Try another person or day.") : empty("No visits yet", "Whoever comes before the camera will appear here.")];
  }
  const days = new Map();
  for (const visit of visits) days.set(dayOf(visit.at), [...(days.get(dayOf(visit.at)) ?? []), visit]);
  const content = [...days].flatMap(([day, ofDay]) => [el("h2", {}, day), el("div", { className: "cards" }, ofDay.map(visitCard))]);
  const loadMore = () => {
    busy = true;
    load(visits);
  };
  return more ? [...content, button("Show earlier visits", loadMore)] : content;
}

function visitCard(visit) {
  const stay = visit.seconds >= 90 ? `${Math.round(visit.seconds / 60)} min` : `${Math.round(visit.seconds)} s`;
  const details = [timeOf(visit.at), visit.seconds >= 1 && stay, visit.corrected && "you said so"].filter(Boolean);
  const action = button(visit.name === null ? "Name…" : "Check…", () => correct(visit));
  Object.assign(action, { id: `visit-${visit.id}`, ariaLabel: `Say who this was: ${visit.name ?? "stranger"} at ${timeOf(visit.at)}` });
  const text = el("div", {}, el(visit.name === null ? "em" : "strong", {}, visit.name ?? "Stranger"), note(details.join(" · ")));
  return el("div", { className: "card visit line" }, snapshot(visit), text, action);
}

function showGroups(groups) {
  if (!groups.length) return [empty("No strangers", "Strangers who resemble each other will be grouped here, to be named together.")];
  return [note("Each group looks like one person. Untick any picture of someone else."), el("div", { className: "cards" }, groups.map(groupCard))];
}

function groupCard(visits) {
  const boxes = visits.map(() => el("input", { type: "checkbox", checked: true, onchange: () => (busy = true) }));
  const tiles = visits.map((visit, index) => el("label", { className: "tile" }, snapshot(visit), boxes[index], whenOf(visit.at)));
  const name = async () => {
    const ticked = visits.filter((_, index) => boxes[index].checked);
    const answer = ticked.length && await askWho(`Who is in ${counted(ticked.length, "picture")}?`, ticked[0], []);
    if (answer) teach(ticked, answer.name);
  };
  const action = Object.assign(button("Name them…", name, "primary"), { id: `group-${visits.at(-1).id}` });
  return el("div", { className: "card group" }, el("h2", {}, counted(visits.length, "visit")), el("div", { className: "tiles" }, tiles), action);
}

/** Resolves to {name}, where null is a stranger, to {choice} for one of `extras`, or to null if cancelled. */
async function askWho(title, visit, extras) {
  const choice = (text, value, className = "") => el("button", { value, className, formNoValidate: true }, text);
  const others = board.names.filter((name) => name !== visit.name).slice(0, SHORTCUTS);
  const named = typeof visit.name === "string", field = nameField(others.length || named ? "Someone else" : "Name");
  $("input", field).setAttribute("list", "names");
  const portrait = snapshot(visit);
  portrait.classList.add("portrait");
  const answer = await ask(title, [
    portrait,
    named && el("div", { className: "row" }, choice(`This was ${visit.name}`, PERSON + visit.name, "primary"), choice(`Not ${visit.name}: a stranger`, STRANGERS)),
    others.length > 0 && el("div", { className: "row" }, others.map((name) => choice(`This was ${name}`, PERSON + name))),
    field,
    note("rankeye learns from your answer. You can undo it."),
    ...extras.map(([text, value]) => choice(text, value, "quiet danger")),
  ], "Save name", named ? "" : "primary");
  if (!answer) return null;
  if (answer.choice.startsWith(PERSON)) return { name: answer.choice.slice(PERSON.length) };
  return answer.choice === STRANGERS ? { name: null } : answer.choice ? answer : { name: answer.person };
}

async function correct(visit) {
  const answer = await askWho("Who was this?", visit, [["Delete this visit", "delete"]]);
  if (!answer) return;
  busy = false;
  if (answer.choice) change("visits/delete", { visits: [visit.id] });
  else teach([visit], answer.name);
}

function teach(visits, name) {
  busy = false;
  return change("visits/teach", { visits: visits.map(({ id }) => id), name });
}

filters.onchange = enter;
filters.onsubmit = (event) => event.preventDefault();
