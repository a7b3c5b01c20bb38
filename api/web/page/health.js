// The verdict at the top of the page.

import { byID, html, show } from "./dom.js";
import { count } from "./format.js";

/** @import {Failure, Status} from "./api.js" */

const verdicts = { ok: "All is well", warning: "Needs attention", critical: "Some requests cannot be served" };
const signs = { ok: "✓", warning: "!", critical: "✕" };

/** @param {Status["health"]} tone @param {string} verdict @param {import("./dom.js").Child[]} details */
function announce(tone, verdict, ...details) {
  document.title = `${signs[tone]} ${verdict} · dynring`;
  byID("health").className = `card ${tone}`;
  show("health", html("h2", {}, html("span", { class: "sign", "aria-hidden": "true" }, signs[tone]), verdict), ...details);
}

/** @param {Status} status */
function summary({ nodes, health, move, settled }) {
  const zones = new Set(nodes.map((node) => node.zone));
  return [
    `${nodes.filter((node) => node.up).length} of ${count(nodes.length, "node")} up, in ${count(zones.size, "zone")}.`,
    health !== "critical" && "Every quorum holds.",
    move && "Data is moving.",
    !move && !settled && health === "ok" && "Some nodes are catching up.",
  ].filter(Boolean).join(" ");
}

/** Sets off the command that a line of advice may end with. @param {string} line */
function adviceItem(line) {
  const [, words, command] = /^(.* )((?:dynctl|dynd) [^ ]+(?: [^ ]+){0,2})$/.exec(line) ?? [line, line];
  return html("li", {}, words, command !== undefined && html("code", {}, command));
}

/** @param {Status} status */
export function showHealth(status) {
  const formed = status.cluster_id !== "";
  show("identity", formed && `cluster ${status.cluster_id} · epoch ${status.epoch} · `, `seen from ${location.host}`);
  announce(status.health, formed ? verdicts[status.health] : "The cluster is still forming",
    formed && html("p", {}, summary(status)),
    status.advice && html("ul", {}, ...status.advice.map(adviceItem)));
}

/** @param {Failure} failure @param {Status} [last] */
export function showSilence(failure, last) {
  if (failure.status !== 0) {
    announce("warning", "The cluster’s status cannot be shown", html("p", {}, failure.message));
    return;
  }
  const others = (last?.nodes ?? []).filter((node) => node.up && node.address !== location.host).slice(0, 5);
  announce("critical", "This node does not answer",
    html("p", {}, "What follows is the last that it said.", others.length > 0 && " Ask another:",
      ...others.map((node) => html("a", { href: `${location.protocol}//${node.address}/ui` }, node.name))));
}
