// The drawing of the ring. Places on it are turns, from 0 at the top to 1.

import { Failure, get } from "./api.js";
import { show, svg } from "./dom.js";
import { count, percent } from "./format.js";

/** @import {Member, Ring, Status} from "./api.js" */

const radius = { zoneName: 166, zones: 152, nodes: 127, tokens: 93 };
const hues = [255, 200, 305, 230, 335, 175, 280]; // none that means good or bad

/** @type {Ring | undefined} */
let ring;
/** @type {Member[]} */
let members = [];
/** @type {string | undefined} */
let marked;

/** @param {Member[]} nodes */
export function byZone(nodes) {
  const { compare } = new Intl.Collator("en", { numeric: true });
  return Map.groupBy(nodes.toSorted((a, b) => compare(a.zone, b.zone) || compare(a.name, b.name)), (node) => node.zone);
}

/** Gives each zone a hue and its nodes shades of it or, in a single zone, each node a hue. @param {Member[]} nodes */
export function colours(nodes) {
  const zones = [...byZone(nodes).values()];
  return new Map(zones.flatMap((zone, z) => zone.map((node, i) => {
    const [hue, shade] = zones.length > 1 ? [z, i] : [i, Math.floor(i / hues.length)];
    return [node, node.up ? `oklch(${[54, 64, 45][shade % 3]}% 0.13 ${hues[hue % hues.length]})` : "#dc2f37"];
  })));
}

/** @param {string} token */
function turnOf(token) {
  return Number(token) / 2 ** 64 + 0.5;
}

/** @param {number} r @param {number} turn */
function point(r, turn) {
  return { x: (r * Math.sin(2 * Math.PI * turn)).toFixed(2), y: (-r * Math.cos(2 * Math.PI * turn)).toFixed(2) };
}

/** Goes by way of the middle, since one SVG arc cannot be a whole circle. @param {number} r @param {number} from @param {number} to */
function arc(r, from, to) {
  const [start, ...rest] = [from, (from + to) / 2, to].map((turn) => point(r, turn));
  return `M${start.x} ${start.y}` + rest.map(({ x, y }) => `A${r} ${r} 0 0 1 ${x} ${y}`).join("");
}

/** An arc that leaves a gap to its neighbours. @param {number} r @param {number} from @param {number} to @param {number} width */
function band(r, from, to, width) {
  const gap = to - from > 0.999 ? 0 : Math.min(0.002, (to - from) / 8);
  return svg("path", { d: arc(r, from + gap, to - gap), "stroke-width": width });
}

/** Writes along an arc, as much as fits. @param {number} r @param {number} from @param {number} to @param {string} text */
function label(r, from, to, text) {
  const [letters, turn] = [[...text], (from + to) / 2];
  const room = Math.min(Math.floor((2 * Math.PI * r * (to - from)) / 8.5), 14);
  const { x, y } = point(r, turn);
  const degrees = 360 * turn + (turn > 0.25 && turn < 0.75 ? 180 : 0);
  return room >= Math.min(letters.length, 5) &&
    svg("text", { transform: `translate(${x} ${y}) rotate(${degrees})` }, letters.length > room ? `…${letters.slice(1 - room).join("")}` : text);
}

/** Leaves out the domain of a host name. @param {Member} node */
function shortName({ name, up }) {
  return name.replace(/(?<=.)\.[a-z].*/i, "") + (up ? "" : " ✕");
}

/** The ranges of which a node is the first owner. @param {Member} node */
function tokens(node) {
  const arcs = (ring?.ranges ?? []).filter((range) => range.nodes[0] === node.name).map((range) => {
    const [from, to] = [turnOf(range.start), turnOf(range.end)];
    return arc(radius.tokens, from, BigInt(range.start) < BigInt(range.end) ? to : to + 1);
  });
  return svg("path", { d: arcs.join(""), "stroke-width": 14 });
}

function draw() {
  const colourOf = colours(members);
  const parts = [];
  let turn = 0;
  for (const [zone, nodes] of byZone(members.filter((node) => node.ownership > 0))) {
    const zoneStart = turn;
    for (const node of nodes) {
      const from = turn;
      turn += node.ownership;
      parts.push(svg("g", { class: "node", "--colour": colourOf.get(node) ?? "" },
        svg("title", {}, `${node.name} in ${zone} owns ${percent(node.ownership)}${node.up ? "" : " and is down"}`),
        band(radius.nodes, from, turn, 36), label(radius.nodes, from, turn, shortName(node)), tokens(node)));
    }
    parts.push(svg("g", { class: "zone", "--colour": "var(--muted)" }, band(radius.zones, zoneStart, turn, 2), label(radius.zoneName, zoneStart, turn, zone)));
  }
  if (marked !== undefined) {
    const { x, y } = point(radius.tokens, turnOf(marked));
    parts.push(svg("circle", { class: "key", cx: x, cy: y, r: 7 }, svg("title", {}, "The key that you looked up")));
  }
  show("ring", svg("svg", { viewBox: "-180 -180 360 360", role: "img", "aria-label": "The ring; the table of nodes tells the same" }, ...parts,
    svg("text", { class: "count", y: -16 }, `${members.filter((node) => node.up).length}/${members.length}`),
    svg("text", { y: 14 }, "nodes up"),
    ring && svg("text", { y: 31 }, `${count(ring.ranges.length, "range")}, N = ${ring.n}`)));
}

/** @param {Status} status */
export async function showRing(status) {
  members = status.nodes;
  if (members.length > 0 && ring?.epoch !== status.epoch) {
    /** @type {Ring | Failure} */
    const reply = await get("v1/ring");
    ring = reply instanceof Failure ? undefined : reply;
  }
  draw();
}

/** @param {string} [token] */
export function markToken(token) {
  marked = token;
  draw();
}
