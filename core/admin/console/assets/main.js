// Polls the view that the address names, and keeps the frame around it.
//
// A view is a function of {path, params, session}. It returns {title, load}, where load fetches and returns the
// view's elements, and may be called again and again.
import { get, Lost, Refused } from "./api.js";
import { brokers } from "./brokers.js";
import { h, show } from "./dom.js";
import { clock, sentence } from "./format.js";
import { group, groups } from "./groups.js";
import { overview } from "./overview.js";
import { empty, notice, state } from "./parts.js";
import { changed, current, to } from "./route.js";
import { topic } from "./topic.js";
import { topics } from "./topics.js";

const pollMs = 2000, typingMs = 200, patienceMs = 400;

const main = document.querySelector("main");

let session;
let visit = {}; // replaced at each navigation, which ends the polls of the one before
let shownMs; // when what is on the page was fetched

function pick({ path: [section, name] }) {
  if (section === "") return session.may_cluster ? overview : topics;
  if (section === "topics" && name) return topic;
  const missing = () => ({ title: "Not found", load: () => Promise.reject(new Refused(404, "there is no such page")) });
  return new Map(Object.entries({ topics, groups, group, brokers })).get(section) ?? missing;
}

function showFrame(lost) {
  const here = current().path[0].replace(/^group$/, "groups") || (session?.may_cluster ? "" : "topics");
  const tabs = [["Overview", "", session?.may_cluster], ["Topics", "topics", session], ["Groups", "groups", session], ["Brokers", "brokers", session?.may_cluster]];
  show(document.getElementById("bar"),
    h("a.brand", { href: to("") }, h("img", { src: "console/icon.svg", width: 20, height: 20, alt: "Logo" }), "Penstock"),
    h("nav.tabs", tabs.map(([label, path, allowed]) => allowed && h("a", { href: to(path), "aria-current": path === here && "page" }, label))),
    h("div.who",
      session?.user && h("span", session.user),
      session && h("span", { title: `Cluster ${session.cluster_id}` }, `Broker ${session.node_id}`),
      lost ? state("bad", "Disconnected") : state("good", "Live")));
  show(document.getElementById("alert"), lost && notice("bad", lost.message, [
    shownMs ? `What you see is from ${clock(shownMs)}. Trying again every few seconds.` : "Trying again every few seconds.",
  ]));
  main.classList.toggle("stale", Boolean(lost));
}

function refusal({ status, message }) {
  const titles = { 401: "Reload the page to log in again", 403: "Not allowed", 404: "Not found", 503: "Not available just now" };
  return h("div.card", empty(titles[status] ?? "That does not work", sentence(message)));
}

async function poll(mine) {
  const began = performance.now();
  let content, lost;
  try {
    if (!mine.view) session = await get("session");
    mine.view ??= pick(mine.route)({ ...mine.route, session });
    content = await mine.view.load();
  } catch (error) {
    if (error instanceof Lost) lost = error;
    else content = refusal(error);
    if (!lost && !(error instanceof Refused)) console.error(error);
    mine.ended = error.status === 401; // each further request would ask for the password
  }
  if (mine !== visit) return;
  clearTimeout(mine.timer);
  document.title = [mine.view?.title, "Penstock"].filter(Boolean).join(" · ");
  if (content) {
    // A view of another kind starts from nothing, and at the top.
    const place = mine.route.path.slice(0, 2).join("/");
    if (main.firstChild?.dataset?.key !== `/${place}`) scrollTo(0, 0);
    show(main, h("div", { "data-key": `/${place}` }, content));
    shownMs = Date.now();
  }
  main.ariaBusy = false;
  showFrame(lost);
  // A view that is slow to make is asked for less often, and a hidden one not at all.
  mine.timer = setTimeout(() => (document.hidden ? (mine.asleep = true) : mine.ended || poll(mine)), Math.max(pollMs, 2 * (performance.now() - began)));
}

function navigate() {
  clearTimeout(visit.timer);
  visit = { route: current(), timer: setTimeout(() => (main.ariaBusy = true), patienceMs) };
  poll(visit);
}

let typing;
main.addEventListener("input", ({ target }) => {
  history.replaceState(null, "", changed({ page: "", before: "", [target.dataset.param]: target.value }));
  clearTimeout(typing);
  typing = setTimeout(navigate, typingMs);
});
main.addEventListener("click", ({ target }) => target.hasAttribute("data-reload") && navigate());
document.addEventListener("visibilitychange", () => {
  if (!visit.asleep) return;
  visit.asleep = false;
  poll(visit);
});
addEventListener("hashchange", navigate);
navigate();
