// A key's replicas and siblings.

import { Failure, get, request } from "./api.js";
import { byID, failed, html, input, muted, name, notice, pill, show, table } from "./dom.js";
import { bytes, count, time } from "./format.js";
import { markToken } from "./ring.js";

/**
 * @typedef {{node: string, holds: string, digest?: string, values?: number, bytes?: number, error?: string}} Replica
 * @typedef {{data: Uint8Array, type?: string, modified?: string}} Value
 * @typedef {{value?: string, value_base64?: string, content_type?: string, modified?: string}} Sibling
 */

const mostFetched = 4 << 20;
const mostShown = 4 << 10;

/** @param {Response} response @returns {Promise<Value[]>} */
async function readValues(response) {
  if (response.status !== 300) {
    return [{ data: new Uint8Array(await response.arrayBuffer()), type: response.headers.get("Content-Type") ?? undefined }];
  }
  /** @type {{siblings: Sibling[]}} */
  const { siblings } = await response.json();
  return siblings.map(({ value, value_base64, content_type, modified }) => ({
    data: value_base64 ? Uint8Array.from(atob(value_base64), (c) => c.charCodeAt(0)) : new TextEncoder().encode(value),
    type: content_type,
    modified,
  }));
}

/** @param {Value} value */
function describeValue({ data, type, modified }) {
  const start = data.subarray(0, mostShown);
  const facts = [bytes(data.length), type, modified && `written ${time(modified)}`, data.length > mostShown && `the first ${bytes(mostShown)}`];
  let text;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(start, { stream: data.length > mostShown });
  } catch {
    text = Array.from(start, (byte) => byte.toString(16).padStart(2, "0")).join(" ");
    facts.push("in hexadecimal");
  }
  return html("div", {}, muted(facts.filter(Boolean).join(" · ")), html("pre", {}, text));
}

/** @param {string} path @param {Replica[]} replicas */
async function describeValues(path, replicas) {
  if (replicas.some((replica) => (replica.bytes ?? 0) > mostFetched)) {
    return [notice(`It has more than ${bytes(mostFetched)}; dynctl get reads it.`)];
  }
  let values = await request(`v1/kv/${path}`, readValues);
  const lacksQuorum = values instanceof Failure && values.lacksQuorum;
  if (lacksQuorum) {
    values = await request(`v1/kv/${path}?r=1`, readValues);
  }
  if (values instanceof Failure && values.status !== 404) {
    return [failed("Reading the value", values)];
  }
  const found = values instanceof Failure ? [] : values;
  return [
    html("h3", {}, ["No value", "Value"][found.length] ?? count(found.length, "sibling")),
    lacksQuorum && notice("No quorum answers. This is what one replica holds, and it may be out of date."),
    ...found.map(describeValue),
  ];
}

/** @param {string} token @param {Replica[]} replicas */
function describeReplicas(token, replicas) {
  const answering = replicas.filter((replica) => replica.holds !== "unknown");
  const agree = new Set(answering.map((replica) => replica.digest)).size <= 1;
  const rows = replicas.map((r) => r.holds === "unknown"
    ? [name(r.node), pill("critical", "unknown"), "–", "–", name(r.error ?? "")]
    : [name(r.node), r.holds, String(r.values ?? 0), bytes(r.bytes ?? 0), html("code", {}, r.digest ?? "–")]);
  return [
    html("h3", {}, `Replicas of token ${token} `, answering.length > 1 && (agree ? pill("ok", `${answering.length} agree`) : pill("warning", "they differ"))),
    html("div", { class: "scroll" }, table(["Node", "Holds", "Values", "Size", "Digest"], rows)),
  ];
}

/** @param {string[]} names of the bucket and the key */
async function lookUp(names) {
  if (names.some((text) => text === "." || text === "..")) {
    return { content: [notice("A browser cannot ask for a name that is only one or two dots; dynctl locate can.")] };
  }
  const path = names.map((text) => encodeURIComponent(text.toWellFormed())).join("/");
  // The replicas come first, since a read mends those that differ.
  /** @type {{token: string, replicas: Replica[]} | Failure} */
  const place = await get(`v1/locate/${path}`);
  if (place instanceof Failure) {
    return { content: [failed("Finding the replicas", place)] };
  }
  return { token: place.token, content: [...describeReplicas(place.token, place.replicas), ...await describeValues(path, place.replicas)] };
}

export function offerLookUp() {
  let latest = 0;
  byID("lookup").addEventListener("submit", async (event) => {
    event.preventDefault();
    const turn = ++latest;
    show("found", html("h3", {}, "Asking the replicas…"));
    const { token, content } = await lookUp([input("bucket").value, input("key").value]);
    if (turn === latest) {
      show("found", ...content);
      markToken(token);
    }
  });
}
