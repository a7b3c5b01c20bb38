// The tables, and the tablets of the one that is chosen.

import { Failure, get, poll } from "./api.js";
import { failed, html, input, muted, name, show, table } from "./dom.js";
import { bytes, count, number } from "./format.js";

/** @typedef {{start?: string, start_base64?: string, bytes: number, nodes: string[]}} Tablet */

const mostTables = 100;
const mostTablets = 500;

/** @type {import("./api.js").Table[]} */
let tables = [];
/** @type {string | undefined} */
let chosen;

/** @param {string} tableName */
function chooser(tableName) {
  const button = html("button", { "aria-label": `Show the tablets of ${tableName}` }, "show");
  button.addEventListener("click", () => {
    chosen = tableName;
    refreshTablets();
  });
  return button;
}

/** @param {import("./api.js").Table[]} all */
export function showTables(all) {
  tables = all;
  const filter = input("table-filter").value.toLowerCase();
  const matching = tables.filter((t) => t.name.toLowerCase().includes(filter));
  const rows = matching.slice(0, mostTables).map((t) => [name(t.name), t.kind, String(t.n), t.kind === "ordered" ? chooser(t.name) : "–"]);
  show("tables",
    matching.length > mostTables && muted(`The first ${mostTables} of ${number(matching.length)}; the filter finds the others.`),
    rows.length > 0 ? table(["Table", "Kind", "Copies", "Tablets"], rows) : muted(tables.length > 0 ? "No table matches." : "There are no tables."));
}

/** @param {Tablet} tablet */
function firstRow({ start, start_base64 }) {
  if (start_base64) {
    return html("span", {}, "base64 ", name(start_base64));
  }
  return start ? name(start) : html("span", { class: "muted" }, "the first row");
}

async function refreshTablets() {
  const asked = chosen;
  if (asked === undefined || !tables.some((t) => t.name === asked)) {
    show("tablets");
    return;
  }
  /** @type {{tablets: Tablet[]} | Failure} */
  const reply = await get(`v1/tables/${encodeURIComponent(asked)}/tablets`);
  if (asked !== chosen) {
    return;
  }
  if (reply instanceof Failure) {
    show("tablets", failed("Listing the tablets", reply));
    return;
  }
  show("tablets", html("h3", {}, name(asked), ` has ${count(reply.tablets.length, "tablet")}`),
    table(["From", "Size", "Nodes"], reply.tablets.slice(0, mostTablets).map((t) => [firstRow(t), bytes(t.bytes), name(t.nodes.join(", "))])),
    reply.tablets.length > mostTablets && muted("dynctl table tablets lists the rest."));
}

export function watchTablets() {
  input("table-filter").addEventListener("input", () => showTables(tables));
  poll(10_000, refreshTablets);
}
