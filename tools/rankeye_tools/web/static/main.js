// Logging in, moving between the pages, and asking the board what is new.

import { $, api, board, el, refresh, setText, toast, undo } from "./common.js";
import * as enrol from "./enrol.js";
import * as live from "./live.js";
import * as people from "./people.js";
import * as visits from "./visits.js";

const PAGES = { live, enrol, visits, people };
const STATUS = { starting: "Starting", live: "Live", lost: "No camera", ended: "Ended", offline: "Offline" };
const WATCHING = 100, BROWSING = 2000; // milliseconds between questions, with and without the picture

let page = null; // while logged out, too
let wake = () => {};

function show(section) {
  for (const other of document.querySelectorAll("main > section, #loading")) other.hidden = other.id !== section;
}

function route(event) {
  if (!board.kind || (event && !page)) return;
  const wanted = location.hash.slice(1);
  page = board.kind === "faces" && Object.hasOwn(PAGES, wanted) ? wanted : "live";
  show(page);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${page}` ? "page" : null;
  document.title = `${$(`nav a[href="#${page}"]`).textContent} · rankeye`;
  PAGES[page].enter();
  showBoard();
  if (event) {
    if ($("#toast").className !== "busy") toast("");
    scrollTo(0, 0);
    $(`#${page} h1`).focus({ preventScroll: true });
  }
  wake();
}

function showBoard() {
  $("nav").hidden = board.kind !== "faces";
  $("#logout").hidden = !board.has_password;
  $("#names").replaceChildren(...board.names.map((value) => el("option", { value })));
  for (const code of document.querySelectorAll(".photos-folder")) code.textContent = board.photos;
  $("#last-change").hidden = !board.last_change || !["visits", "people"].includes(page);
  $("#last-change span").textContent = board.last_change?.message ?? "";
}

function showStatus(state) {
  $("#status").className = `pill ${state}`;
  setText($("#status"), STATUS[state]);
}

/** Each question waits for the last one's answer, so a slow phone gets fewer frames and nothing queues. */
async function poll() {
  for (;;) {
    let pause = BROWSING;
    if (!document.hidden && $("#login").hidden) {
      try {
        if (!page) await refresh().then(() => route());
        const watching = page === "live" || page === "enrol";
        const now = await api(watching ? `live?after=${live.shownFrame}` : "status");
        if (now.version !== board.version) await refresh();
        showStatus(now.state);
        if (watching) {
          await live.show(now);
          enrol.show(now);
          if (now.state === "live") pause = WATCHING;
        }
      } catch (error) {
        if (error.status !== 401) {
          showStatus("offline");
          live.showCurtain("offline", `${error.message} Trying again.`);
          setText($("#loading"), `${error.message} Trying again…`);
        }
      }
    }
    await new Promise((resolve) => setTimeout((wake = resolve), pause));
  }
}

board.addEventListener("change", () => {
  if (!page) return;
  showBoard();
  if (board.kind === "faces" || page === "live") PAGES[page].update();
  else route();
});

board.addEventListener("locked", () => {
  if (page) return location.reload(); // so that no face stays in the page
  show("login");
  setText($("#status"), "Locked");
  $("#plain-http").hidden = isSecureContext;
  $("#login input").focus();
});

$("#login form").onsubmit = async (event) => {
  event.preventDefault();
  try {
    await api("login", { password: event.target.password.value });
    event.target.reset();
    show("loading");
    wake();
  } catch (error) {
    $("#login .error").textContent = error.message;
  }
};
$("#logout").onclick = () => api("logout", {}).finally(() => location.reload());
$("#last-change button").onclick = undo;
addEventListener("hashchange", route);
document.addEventListener("visibilitychange", () => wake());
poll();
