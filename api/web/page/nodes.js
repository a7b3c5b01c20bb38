// The members, and what they are busy with.

import { html, muted, name, pill, show, table } from "./dom.js";
import { bytes, count, number, percent, time } from "./format.js";
import { colours, byZone } from "./ring.js";
import { rateAt } from "./traffic.js";

/** @import {Member, Status} from "./api.js" */

/** @param {Member} node */
function condition(node) {
  if (!node.up) {
    return pill("critical", node.state === "active" ? "down" : `down, ${node.state}`);
  }
  if (node.disk_free < node.disk_reserve) {
    return pill("critical", "disk full");
  }
  return node.state === "active" ? pill("ok", "up") : pill("warning", node.state);
}

/** @param {Member[]} nodes */
export function showNodes(nodes) {
  const colourOf = colours(nodes);
  const troubled = (/** @type {Member} */ node) => Number(!node.up || node.state !== "active" || node.disk_free < node.disk_reserve);
  const rows = [...byZone(nodes).values()].flat().sort((a, b) => troubled(b) - troubled(a)).map((node) => {
    const rate = rateAt(node.name);
    const own = [rate === undefined ? "–" : number(rate), number(node.hints), bytes(node.disk_used), bytes(node.disk_free)];
    return [
      html("span", { title: node.address }, html("span", { class: "swatch", "--colour": colourOf.get(node) ?? "" }), name(node.name)),
      condition(node), name(node.zone), node.role, percent(node.ownership), ...own.map((text) => (node.up ? text : "–")),
    ];
  });
  show("nodes", table(["Node", "State", "Zone", "Role", "Owns", "Requests/s", "Hints", "Used", "Free"], rows));
}

/** @param {number} done from 0 to 1 @param {import("./dom.js").Child[]} what */
function progress(done, ...what) {
  return html("p", { class: "task" }, html("progress", { value: done }), html("span", {}, ...what, `, ${percent(done)} done`));
}

/** @param {Status} status */
export function showWork({ move, nodes }) {
  const up = nodes.filter((node) => node.up);
  const busy = up.filter((node) => node.repair.task);
  const mended = up.reduce((sum, node) => sum + node.repair.mended, 0);
  const compared = up.map((node) => Date.parse(node.repair.compared ?? ""));
  const oldest = Math.min(...compared); // not a number while any node has yet to compare
  show("work",
    move && progress(move.progress, "Data is moving"),
    ...(move?.waits_for ?? []).map((reason) => muted(reason)),
    ...busy.map((node) => progress(node.repair.progress ?? 0, name(node.name), ` is ${node.repair.task}`)),
    ...up.filter((node) => node.repair.damaged > 0).map((node) =>
      html("p", {}, name(node.name), ` has found ${count(node.repair.damaged, "damaged record")}: check its disk`)),
    muted(!move && busy.length === 0 && "Nothing is under way. ",
      Number.isFinite(oldest) && `The nodes that are up have every write that a replica had at ${time(oldest)}. `,
      mended > 0 && `Repair and moves have brought them ${count(mended, "record")}.`));
}
