// Which server is open, in which revision, and what keeps it from being so.

import { ask } from "./api.js";
import { banner, button, fill, h, link, pill } from "./dom.js";
import { findingList } from "./findings.js";
import { known, on } from "./state.js";

const REVISIONS = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const STATUSES = {
  connecting: ["doubtful", "connecting…"],
  open: ["good", "connected"],
  paused: ["none", "paused for a run"],
  failed: ["bad", "not connected"],
};

/** @type {() => HTMLElement} */
export function serverControls() {
  const connect = () =>
    ask("connect", { server: server.selectedIndex, protocol: revision.value }).catch(() => null);
  const server = h("select", { ariaLabel: "Server", onchange: connect });
  const newest = h("option", { value: "auto" }, "newest revision");
  const revision = h(
    "select",
    { ariaLabel: "Revision", onchange: connect },
    newest,
    REVISIONS.map((name) => h("option", {}, name)),
  );
  const status = h("span", { role: "status" });
  const controls = h("div", "row end", status, server, revision, button("Restart", connect));
  on("state", () => {
    const { state, offer } = known;
    if (state.recording !== null) return void fill(controls, h("span", "dim mono", state.recording));
    if (server.length === 0)
      fill(
        server,
        state.servers.map(({ name }) => h("option", {}, name)),
      );
    server.hidden = server.length < 2;
    server.selectedIndex = state.server;
    revision.value = state.protocol;
    newest.text = state.protocol === "auto" && offer ? `newest: ${offer.revision}` : "newest revision";
    const [tone, words] = known.isLost ? STATUSES.failed : STATUSES[state.status];
    if (status.textContent !== words) fill(status, pill(tone, words));
  });
  return controls;
}

/** @type {() => HTMLElement} */
export function notices() {
  const element = h("div", "notices");
  let shown = "";
  on("state", () => {
    const { login, trouble, status } = known.state;
    const due = JSON.stringify([known.isLost, login, trouble, status]);
    if (due === shown) return;
    shown = due;
    if (known.isLost)
      return void fill(
        element,
        banner("bad", "seatrial has stopped. If you start it again, open the new address that it prints."),
      );
    fill(
      element,
      login &&
        banner("accent", "The server asks for a login. ", link(login, `Log in at ${new URL(login).host}`)),
      status === "failed" &&
        h("section", "card", h("h2", {}, "The server is not connected"), findingList(trouble)),
    );
  });
  return element;
}
