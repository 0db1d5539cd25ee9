// Who is enrolled, their views, and how strict to be.

import { $, api, ask, board, button, change, counted, el, empty, face, failure, nameField, note, spinner, whenOf } from "./common.js";

const STRICTNESS = new Map([[0.05, "Relaxed"], [0.01, "Standard"], [0.001, "Strict"], [0.0001, "Very strict"]]);

const list = $("#people-list"), strictness = $("#strictness");
const opened = new Set();
let shown = ""; // the answer that is on the page; drawing it again would lose the keyboard's place

export function enter() {
  shown = "";
  list.replaceChildren(spinner());
  update();
}

export async function update() {
  let answer;
  try {
    answer = await api("people");
  } catch (error) {
    shown = "";
    return list.replaceChildren(failure(error, enter));
  }
  if (JSON.stringify(answer) === shown) return;
  shown = JSON.stringify(answer);
  const focused = list.contains(document.activeElement) && document.activeElement.closest("details")?.dataset.key;
  const cards = answer.people.map(personCard);
  if (!cards.length) cards.push(empty("Nobody is enrolled yet", "Everyone is a stranger until you name them.", el("a", { className: "button primary", href: "#enrol" }, "Enrol someone")));
  if (answer.refused.length) cards.push(refusedCard(answer.refused));
  list.replaceChildren(...cards);
  if (focused) $("summary", cards.find((card) => card.dataset.key === focused) ?? list)?.focus({ preventScroll: true });
  showStrictness(answer.false_accepts);
}

function pictureOf(name, view) {
  return face(`api/picture?${new URLSearchParams({ file: view.origin, ...(name !== null && { name }) })}`);
}

function card(key, title, summary, cover, ...content) {
  const head = el("summary", { className: "line" }, cover, el("div", {}, el("strong", {}, title), note(summary)));
  const details = el("details", { className: "card", open: opened.has(key) }, head, el("div", { className: "stack" }, ...content));
  details.dataset.key = key;
  details.ontoggle = () => (details.open ? opened.add(key) : opened.delete(key));
  return details;
}

function tiles(name, views, removable) {
  return el("div", { className: "tiles" }, views.map((view) => {
    // It is the board's local time, or only a date.
    const when = view.when.includes(" ") ? whenOf(Date.parse(view.when.replace(" ", "T")) / 1000) : view.when;
    const remove = removable && button("×", () => change("views/remove", { name, origin: view.origin }));
    if (remove) remove.ariaLabel = remove.title = `Remove this view: ${when || view.origin}`;
    const picture = view.picture ? pictureOf(name, view) : el("div", { className: "face" }, `${view.count}`);
    const caption = view.picture ? when : `${counted(view.count, "view")} from ${view.origin || "earlier training"}`;
    return el("div", { className: "tile" }, picture, remove, caption);
  }));
}

function personCard({ name, views, visits, last_seen }) {
  const count = views.reduce((sum, view) => sum + view.count, 0), first = views.find((view) => view.picture);
  const summary = [count ? counted(count, "view") : "No longer in the bundle", visits ? `last seen: ${whenOf(last_seen)}` : "not seen yet"];
  const rename = async () => {
    const answer = await ask(`Rename ${name}`, nameField("New name", name), "Rename");
    if (answer && answer.person !== name) change("people/rename", { name, to: answer.person });
  };
  const remove = async () => {
    const lost = `This deletes their pictures, their ${counted(count, "view")} and their ${counted(visits, "visit")}.`;
    const undoing = `You can undo it for ${board.removal_minutes} minutes, unless rankeye restarts.`;
    if (await ask(`Remove ${name}?`, [el("p", {}, lost), note(undoing)], "Remove", "danger")) change("people/remove", { name });
  };
  return card(
    `name:${name}`, name, summary.join(" · "),
    first ? pictureOf(name, first) : el("div", { className: "face", ariaHidden: true }, [...name][0].toUpperCase()),
    tiles(name, views, views.length > 1),
    views.some((view) => !view.picture) && note("Views that were added elsewhere have no picture here."),
    el("div", { className: "row" }, count > 0 && button("Rename", rename), button("Remove person", remove, "danger")),
  );
}

function refusedCard(views) {
  const cover = el("div", { className: "face", ariaHidden: true }, "?");
  return card("refused", "Never named", "Strangers who were mistaken for someone", cover, tiles(null, views, true));
}

function showStrictness(current) {
  const rates = [...new Set([...STRICTNESS.keys(), current])].sort((a, b) => b - a);
  $("fieldset div", strictness).replaceChildren(...rates.map((rate) => el("label", { className: "choice" },
    el("input", { type: "radio", name: "rate", value: rate, checked: rate === current }),
    el("span", {}, STRICTNESS.get(rate) ?? "As trained", el("span", { className: "note" }, `About 1 stranger in ${Math.round(1 / rate).toLocaleString()} gets a name`)),
  )));
  const apply = $("button", strictness);
  apply.hidden = true;
  strictness.hidden = false;
  strictness.onchange = () => (apply.hidden = Number(strictness.rate.value) === current);
}

strictness.onsubmit = (event) => {
  event.preventDefault();
  change("strictness", { false_accepts: Number(strictness.rate.value) });
};
