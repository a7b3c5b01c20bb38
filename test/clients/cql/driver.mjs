// Takes the Node driver, with default settings, through the steps that drivers.go describes.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import console from "node:console";
import process from "node:process";
import { setTimeout } from "node:timers/promises";

import cassandra from "cassandra-driver";

const [victim, newcomer, ...keys] = process.argv.slice(2);
/** @param {string} contact */
const connect = (contact) => new cassandra.Client({ contactPoints: [contact], localDataCenter: "datacenter1" });
const client = connect(victim);
const quorum = { prepare: true, consistency: cassandra.types.consistencies.quorum };

/** @param {string} address IP:PORT */
const ipOf = (address) => address.split(":")[0];

async function useFeatures() {
  await client.execute("CREATE KEYSPACE node WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}");
  await client.execute("USE node");
  await client.execute("CREATE TYPE point (x int, y int)");
  await client.execute("CREATE TABLE log (k text PRIMARY KEY, n int)");
  await client.execute("CREATE TABLE things (k text, c int, p frozen<point>, tags set<text>, PRIMARY KEY (k, c))");
  await assert.rejects(client.execute("SELEKT"), { code: cassandra.types.responseErrorCodes.syntaxError });
  const table = await client.metadata.getTable("node", "things");
  assert.deepEqual([...table.partitionKeys, ...table.clusteringKeys].map((column) => column.name), ["k", "c"]);

  const numbers = [...Array(25).keys()];
  const query = "INSERT INTO things (k, c, p, tags) VALUES (:k, :c, :p, :tags)";
  await client.batch(numbers.map((c) => ({ query, params: { k: "é", c, p: { x: c, y: 1 }, tags: ["b", "a"] } })), quorum);
  const rows = [];
  for await (const row of await client.execute("SELECT * FROM things", [], { ...quorum, fetchSize: 10 })) {
    rows.push([row.c, row.p.x, row.tags]);
  }
  assert.deepEqual(rows, numbers.map((c) => [c, c, ["a", "b"]]));
}

async function carryOn() {
  console.log("ready");
  let [written, failed] = [0, 0];
  for (let done = false; !done; await setTimeout(10)) {
    try {
      // Without a routing key: this driver reads tokens only as it connects, so it would never choose the newcomer.
      const result = await client.execute(`INSERT INTO log (k, n) VALUES ('key${written}', ${written})`, [], { ...quorum, prepare: false });
      written++;
      const down = client.hosts.values().filter((host) => !host.isUp()).map((host) => ipOf(host.address));
      done = ipOf(result.info.queriedHost) === newcomer && down.join() === victim;
    } catch (error) {
      failed++;
      console.log(`failed: ${error}`);
    }
  }
  for (let n = 0; n < written; n++) {
    assert.equal((await client.execute("SELECT n FROM log WHERE k = ?", [`key${n}`], quorum)).first().n, n);
  }
  return `${written} writes, ${failed} failed`;
}

await useFeatures();
const summary = await carryOn();
await client.shutdown();
const fresh = connect(newcomer);
await fresh.connect();
for (const key of keys) {
  console.log("replicas", key, ...fresh.getReplicas("node", Buffer.from(key)).map((host) => ipOf(host.address)).sort());
}
console.log(summary);
await fresh.shutdown();
