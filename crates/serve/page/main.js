// The views, and moving between them.

import { button, h } from "./dom.js";
import { explorer } from "./explorer.js";
import { notices, serverControls } from "./header.js";
import { answerQuestions } from "./questions.js";
import { keepUp, known, on } from "./state.js";
import { suites } from "./suites.js";
import { traffic, trafficBadge } from "./traffic.js";

const views = [
  { label: ["Explore"], element: explorer() },
  { label: ["Traffic", trafficBadge()], element: traffic() },
  { label: ["Suites"], element: suites() },
];
const tabs = views.map(({ label }, at) => button(label, () => show(at)));
const nav = h("nav", { ariaLabel: "Views" }, tabs);

/** @type {(chosen: number) => void} */
function show(chosen) {
  views.forEach(({ element }, at) => {
    element.hidden = at !== chosen;
    tabs[at].ariaCurrent = at === chosen ? "page" : null;
  });
  views[chosen].element.dispatchEvent(new Event("shown"));
}

on("show-row", () => show(1));
on("show-suite", () => show(2));
on("state", () => {
  nav.hidden = known.state.recording !== null;
  if (nav.hidden && views[1].element.hidden) show(1);
});

document.addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const search = document.querySelector("main > :not([hidden]) input[type=search]");
  if (event.key === "/" && search instanceof HTMLElement) search.focus();
  else if (["1", "2", "3"].includes(event.key) && !nav.hidden) show(Number(event.key) - 1);
  else return;
  event.preventDefault();
});

document.body.append(
  h("header", "row", h("h1", {}, "seatrial"), nav, serverControls()),
  notices(),
  h(
    "main",
    {},
    views.map((view) => view.element),
  ),
);
show(0);
answerQuestions();
void keepUp();
