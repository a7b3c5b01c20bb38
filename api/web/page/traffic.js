// Throughput and latency of the whole cluster, from the growth of each node's counts.

import { Failure, get, poll } from "./api.js";
import { html, pill, show, svg } from "./dom.js";
import { duration, number } from "./format.js";

/**
 * @typedef {{seconds?: number, count: number}} Within
 * @typedef {{requests: number, failures: number, latency: Within[] | null}} Served
 * @typedef {"http" | "cql" | "zookeeper"} Protocol
 * @typedef {{name: string, uptime: number} & Record<Protocol, Served>} NodeTraffic
 * @typedef {[before: NodeTraffic, now: NodeTraffic]} Interval
 */

const pause = 2000;
const remembered = 60;

/** @type {{id: Protocol, title: string, history: number[]}[]} */
const protocols = [
  { id: "http", title: "HTTP", history: [] },
  { id: "cql", title: "CQL", history: [] },
  { id: "zookeeper", title: "ZooKeeper", history: [] },
];

/** @type {Interval[]} */
let intervals = [];

/** @param {Interval[]} over @param {(node: NodeTraffic) => number} counter */
function perSecond(over, counter) {
  return over.reduce((sum, [before, now]) => sum + Math.max(0, counter(now) - counter(before)) / (now.uptime - before.uptime), 0);
}

/** Gives a node's requests a second, once they are known. @param {string} name */
export function rateAt(name) {
  const own = intervals.filter(([node]) => node.name === name);
  return own.length > 0 ? perSecond(own, (node) => node.http.requests + node.cql.requests + node.zookeeper.requests) : undefined;
}

/**
 * Estimates the time within which a share of the requests were answered.
 * @param {Within[]} buckets @param {number} share
 */
function quantile(buckets, share) {
  const rank = share * (buckets.at(-1)?.count ?? 0);
  if (rank === 0) {
    return "–";
  }
  const i = buckets.findIndex((bucket) => bucket.count >= rank);
  const [low, high] = [buckets[i - 1]?.seconds, buckets[i].seconds];
  if (low === undefined || high === undefined) {
    return low === undefined ? `< ${duration(high ?? 0)}` : `> ${duration(low)}`;
  }
  return duration(low + ((high - low) * (rank - buckets[i - 1].count)) / (buckets[i].count - buckets[i - 1].count));
}

/** @param {number[]} history */
function chart(history) {
  const [top, width] = [Math.max(...history, 1), Math.max(history.length - 1, 1)];
  const points = history.map((rate, i) => `${i},${(100 - (92 * rate) / top).toFixed(1)}`).join(" ");
  return svg("svg", { class: "history", viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none", "aria-hidden": "true" },
    history.length > 1 && svg("polygon", { points: `0,100 ${points} ${width},100` }), svg("polyline", { points }));
}

/** @param {(typeof protocols)[number]} protocol */
function card({ id, title, history }) {
  const failures = perSecond(intervals, (node) => node[id].failures);
  const buckets = (intervals.map(([, now]) => now[id].latency).find(Boolean) ?? [])
    .map(({ seconds }, i) => ({ seconds, count: perSecond(intervals, (node) => node[id].latency?.[i]?.count ?? 0) }));
  const figure = (/** @type {string} */ label, /** @type {string} */ value) => html("span", {}, `${label} `, html("b", {}, value));
  return html("div", { class: "card", id },
    html("h2", {}, title, failures > 0 && pill("critical", `${number(failures)} failing/s`)),
    html("p", { class: "muted" }, html("span", { class: "rate" }, intervals.length > 0 ? number(history.at(-1) ?? 0) : "–"), " requests/s"),
    chart(history),
    html("p", { class: "figures" }, figure("median", quantile(buckets, 0.5)), figure("99%", quantile(buckets, 0.99))));
}

export function watchTraffic() {
  /** @type {NodeTraffic[]} */
  let earlier = [];
  poll(pause, async () => {
    /** @type {{nodes: NodeTraffic[]} | Failure} */
    const reply = await get("v1/traffic");
    const nodes = reply instanceof Failure ? [] : reply.nodes;
    // A node that has restarted has begun to count again.
    intervals = nodes.flatMap((now) => earlier
      .filter((before) => before.name === now.name && before.uptime < now.uptime)
      .map((before) => /** @type {Interval} */ ([before, now])));
    earlier = nodes;
    for (const protocol of intervals.length > 0 ? protocols : []) {
      protocol.history = [...protocol.history, perSecond(intervals, (node) => node[protocol.id].requests)].slice(-remembered);
    }
    show("traffic", ...protocols.map(card));
  });
}
