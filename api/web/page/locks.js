// The locks that are held.

import { Failure, get, poll } from "./api.js";
import { failed, input, muted, name, show, table } from "./dom.js";
import { number, time } from "./format.js";

/** @typedef {{name: string, owner: string, token: number, since: string, waiters: number}} Lock */

const mostLocks = 100;

async function refresh() {
  const prefix = input("lock-prefix").value;
  /** @type {{locks: Lock[], cursor?: string} | Failure} */
  const page = await get(prefix ? `v1/locks?${new URLSearchParams({ prefix })}` : "v1/locks");
  if (prefix !== input("lock-prefix").value) {
    return;
  }
  if (page instanceof Failure) {
    show("locks", failed("Listing locks", page));
    return;
  }
  const rows = page.locks.slice(0, mostLocks).map((lock) => [name(lock.name), name(lock.owner), time(lock.since), number(lock.waiters), String(lock.token)]);
  show("locks",
    (page.cursor !== undefined || page.locks.length > mostLocks) && muted(`The first ${rows.length}; a prefix finds the others.`),
    rows.length > 0 ? table(["Lock", "Owner", "Since", "Waiting", "Token"], rows) : muted(prefix ? "No such lock is held." : "No lock is held."));
}

export function watchLocks() {
  input("lock-prefix").addEventListener("change", refresh);
  poll(3000, refresh);
}
