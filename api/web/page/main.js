import { Failure, get, poll } from "./api.js";
import { showHealth, showSilence } from "./health.js";
import { watchLocks } from "./locks.js";
import { offerLookUp } from "./lookup.js";
import { showNodes, showWork } from "./nodes.js";
import { showRing } from "./ring.js";
import { showTables, watchTablets } from "./tables.js";
import { watchTraffic } from "./traffic.js";

/** @type {import("./api.js").Status | undefined} */
let last;

poll(2000, async () => {
  /** @type {import("./api.js").Status | Failure} */
  const status = await get("v1/status");
  document.body.classList.toggle("stale", status instanceof Failure && last !== undefined);
  if (status instanceof Failure) {
    showSilence(status, last);
    return;
  }
  last = status;
  showHealth(status);
  showNodes(status.nodes);
  showWork(status);
  showTables(status.tables ?? []);
  await showRing(status);
});
watchTraffic();
watchTablets();
watchLocks();
offerLookUp();
