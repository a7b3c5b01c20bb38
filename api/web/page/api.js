// The HTTP API, and the parts of its replies that the page reads.

/**
 * @typedef {{task?: string, progress?: number, compared?: string, damaged: number, mended: number}} Repair
 * @typedef {object} Member
 * @property {string} name
 * @property {string} address
 * @property {string} zone
 * @property {string} state
 * @property {string} role
 * @property {boolean} up
 * @property {number} ownership
 * @property {number} hints
 * @property {number} disk_used
 * @property {number} disk_free
 * @property {number} disk_reserve
 * @property {Repair} repair
 *
 * @typedef {{name: string, kind: string, n: number}} Table
 * @typedef {object} Status
 * @property {string} cluster_id
 * @property {number} epoch
 * @property {boolean} settled
 * @property {"ok" | "warning" | "critical"} health
 * @property {string[]} [advice]
 * @property {Member[]} nodes
 * @property {Table[]} [tables]
 * @property {{progress: number, waits_for?: string[]}} [move]
 *
 * @typedef {{epoch: number, n: number, ranges: {start: string, end: string, nodes: string[]}[]}} Ring
 */

/** A reply that is an error, or with status 0, the lack of any. */
export class Failure extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  get lacksQuorum() {
    return this.status === 503 || this.status === 504;
  }
}

const patience = 15_000; // above a node's own time-out

/**
 * Reads a reply to its end.
 * @template T
 * @param {string} path relative to the API's root
 * @param {(response: Response) => Promise<T>} read
 * @returns {Promise<T | Failure>}
 */
export async function request(path, read) {
  try {
    // The document's own base may hold a user and password, which fetch refuses.
    const url = new URL(path, location.origin + location.pathname);
    const response = await fetch(url, { cache: "no-store", signal: AbortSignal.timeout(patience) });
    if (response.status >= 400) {
      return new Failure(response.status, (await response.json()).error.message);
    }
    return await read(response);
  } catch {
    return new Failure(0, "this node does not answer");
  }
}

/** @template T @param {string} path @returns {Promise<T | Failure>} */
export function get(path) {
  return request(path, (response) => response.json());
}

/**
 * Runs refresh again and again, one at a time, while the page is in view.
 * @param {number} pause in milliseconds
 * @param {() => Promise<void>} refresh
 */
export async function poll(pause, refresh) {
  for (;;) {
    if (!document.hidden) {
      await refresh().catch(reportError);
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
