CREATE TABLE t (k int, c int, d int, s text STATIC, v text, w int, PRIMARY KEY (k, c, d)) WITH CLUSTERING ORDER BY (c DESC, d ASC)

-- A row lives while its marker or any cell does.
INSERT INTO t (k, c, d, v) VALUES (1, 1, 1, 'inserted')
UPDATE t SET v = 'updated' WHERE k = 1 AND c = 1 AND d = 2
DELETE v FROM t WHERE k = 1 AND c = 1 AND d IN (1, 2)
SELECT * FROM t
UPDATE t SET w = 1 WHERE k = 1 AND c = 2 AND d = 1
SELECT v FROM t WHERE k = 1

-- Ties, and tombstones that hide writes yet to come.
INSERT INTO t (k, c, d, v) VALUES (2, 0, 0, 'b') USING TIMESTAMP 5
INSERT INTO t (k, c, d, v) VALUES (2, 0, 0, 'a') USING TIMESTAMP 5
SELECT v, writetime(v), ttl(v) FROM t WHERE k = 2
INSERT INTO t (k, c, d, v) VALUES (2, 0, 0, 'A') USING TIMESTAMP 5 AND TTL 9000
SELECT v, writetime(v), ttl(v) FROM t WHERE k = 2
DELETE v FROM t USING TIMESTAMP 5 WHERE k = 2 AND c = 0 AND d = 0
SELECT * FROM t WHERE k = 2
DELETE FROM t USING TIMESTAMP 10 WHERE k = 2 AND c > 0
INSERT INTO t (k, c, d) VALUES (2, 1, 0) USING TIMESTAMP 10
INSERT INTO t (k, c, d) VALUES (2, 2, 0) USING TIMESTAMP 11
INSERT INTO t (k, c, d, w) VALUES (2, -1, 0, 1) USING TIMESTAMP -9223372036854775807
INSERT INTO t (k, c, d, w) VALUES (2, -1, 0, 1) USING TIMESTAMP -9223372036854775808
SELECT c, writetime(w) FROM t WHERE k = 2

-- Null, unset and empty.
INSERT INTO t (k, c, d, v, w) VALUES (3, 0, 0, 'x', 1)
INSERT INTO t (k, c, d, v, w) VALUES (3, 0, 0, ?, ?) ## prepare unset null
SELECT * FROM t WHERE k = 3
INSERT INTO t (k, c, d, w) VALUES (3, ?, 0, ?) ## prepare 0x 0x
SELECT * FROM t WHERE k = 3
INSERT INTO t (k, c, d) VALUES (?, 0, 0) ## prepare 0x
INSERT INTO t (k, c, d) VALUES (?, 0, 0) ## prepare null
INSERT INTO t (k, c, d) VALUES (3, ?, 0) ## prepare unset
INSERT INTO t (k, c, d, w) VALUES (3, 0, 0, ?) ## prepare 0x01
INSERT INTO t (k, c, d, v) VALUES (3, 0, 0, ?) ## prepare 0xff
INSERT INTO t (k, c, d, v) VALUES (3, 0, 0, ?) ## prepare
INSERT INTO t (k, c, d, v) VALUES (3, 0, 0, ?) ## 0x61 0x62
INSERT INTO t (k, c, d, v) VALUES (:k, :n, :n, :v) ## v:0x61 n:0x00000007 k:0x00000003
SELECT * FROM t WHERE k = :k AND c = :n ## prepare n:0x00000007 k:0x00000003
SELECT * FROM t WHERE k = 3 LIMIT ? ## prepare unset
SELECT * FROM t WHERE k = 3 LIMIT ? ## prepare null
SELECT * FROM t LIMIT 0
INSERT INTO t (k, c, d) VALUES (3, 0, 0) USING TTL -1
INSERT INTO t (k, c, d) VALUES (3, 0, 0) USING TTL 630720001
INSERT INTO t (k, c, d) VALUES (3, 0, 0) USING TTL ? ## prepare null
INSERT INTO t (k, c, d) VALUES (3, 0, 0) USING TIMESTAMP ? ## prepare null

-- Statics.
INSERT INTO t (k, s) VALUES (4, 'alone')
SELECT * FROM t WHERE k = 4
SELECT * FROM t WHERE k = 4 AND c = 1
SELECT s FROM t WHERE k = 4 AND c = 1
SELECT count(*) FROM t WHERE k = 4
INSERT INTO t (k, c, d) VALUES (4, 1, 1)
DELETE FROM t WHERE k = 4 AND c >= 0
SELECT DISTINCT k, s FROM t ## page=1
SELECT DISTINCT c FROM t
SELECT * FROM t WHERE s = 'alone' ALLOW FILTERING

-- Slices over mixed orders.
BEGIN BATCH INSERT INTO t (k, c, d, w) VALUES (5, 1, 1, 1) INSERT INTO t (k, c, d, w) VALUES (5, 1, 2, 2) INSERT INTO t (k, c, d, w) VALUES (5, 1, 3, 2)
  INSERT INTO t (k, c, d) VALUES (5, 2, 1) INSERT INTO t (k, c, d, w) VALUES (5, 0, 9, 6) APPLY BATCH
SELECT * FROM t WHERE k = 5 AND (c, d) > (1, 2) ## page=1
SELECT * FROM t WHERE k = 5 AND (c, d) >= ? AND (c) < (2) ## prepare 0x00000004000000010000000400000002
SELECT * FROM t WHERE k = 5 AND (c, d) IN ? ## prepare 0x000000010000001000000004000000010000000400000002
SELECT * FROM t WHERE k = 5 AND c IN (0, 2, 0) ORDER BY c ASC
SELECT * FROM t WHERE k = 5 AND c IN ()
SELECT * FROM t WHERE k = 5 ORDER BY c ASC, d DESC ## page=2
SELECT * FROM t WHERE k = 5 ORDER BY c ASC, d ASC
SELECT * FROM t WHERE k = 5 AND c = 1 ORDER BY d DESC
SELECT * FROM t WHERE k = 5 ORDER BY d DESC
SELECT * FROM t ORDER BY c
SELECT * FROM t WHERE k IN (5, 1, 2) ORDER BY c ASC LIMIT 4
SELECT * FROM t WHERE k IN (5, 1, 2) PER PARTITION LIMIT 2 LIMIT 5 ## page=3
SELECT * FROM t WHERE k = 5 AND d = 1
SELECT * FROM t WHERE k = 5 AND d = 1 ALLOW FILTERING
SELECT * FROM t WHERE k = 5 AND c > 0 AND d = 1
SELECT * FROM t WHERE k = 5 AND c > 0 AND c > 1
SELECT * FROM t WHERE k = 5 AND c = 1 AND c > 0
SELECT * FROM t WHERE k = 5 AND c != 1
SELECT * FROM t WHERE k > 3
SELECT * FROM t WHERE k > 3 ALLOW FILTERING
SELECT * FROM t WHERE w IN (1, 6) ALLOW FILTERING
SELECT k, token(k) FROM t WHERE token(k) > token(1) AND token(k) <= 9223372036854775807
SELECT count(*), count(w), min(w), max(w), sum(w), avg(w) FROM t WHERE k = 5 ## page=2
SELECT count(*), count(1), min(w), sum(w), avg(w), v FROM t WHERE k = 99
SELECT count(*) FROM t LIMIT 1
SELECT sum(v) FROM t
SELECT max(count(*)) FROM t
SELECT writetime(k) FROM t
SELECT nosuchcolumn FROM t
SELECT nosuchfunction(k) FROM t
SELECT * FROM nosuchtable
SELECT k AS key FROM t WHERE key = 5

-- A batch has one timestamp, and is checked before any of it is applied.
BEGIN BATCH DELETE FROM t WHERE k = 6; INSERT INTO t (k, c, d) VALUES (6, 1, 1); APPLY BATCH
BEGIN BATCH INSERT INTO t (k, c, d) VALUES (7, 1, 1); INSERT INTO t (k, c) VALUES (8, 1); APPLY BATCH
BEGIN BATCH USING TIMESTAMP 1 INSERT INTO t (k, c, d) VALUES (7, 1, 1) USING TIMESTAMP 2; APPLY BATCH
BEGIN BATCH USING TTL 1000 INSERT INTO t (k, c, d) VALUES (7, 1, 1); APPLY BATCH
BEGIN BATCH SELECT * FROM t; APPLY BATCH
BEGIN BATCH APPLY BATCH
SELECT * FROM t WHERE k IN (6, 7, 8)
UPDATE t SET k = 1 WHERE k = 1 AND c = 1 AND d = 1
UPDATE t SET v = 'a', v = 'b' WHERE k = 1 AND c = 1 AND d = 1
UPDATE t SET w = w + 1 WHERE k = 1 AND c = 1 AND d = 1
UPDATE t SET v = 'a' WHERE k = 1 AND c > 1
UPDATE t SET v = 'a' WHERE k = 1 AND c = 1 AND d = 1 AND w = 1
DELETE v FROM t WHERE k = 1 AND c > 1
DELETE FROM t WHERE c = 1
DELETE FROM t USING TTL 1000 WHERE k = 1
INSERT INTO t (k, c, d) VALUES (1, 1)
INSERT INTO t (k, c, d, d) VALUES (1, 1, 1, 1)

-- Collections.
CREATE TABLE bags (k int PRIMARY KEY, l list<int>, s set<text>, m map<text, int>, f frozen<set<int>>, p tuple<int, text>)
INSERT INTO bags (k, l, s, m, f, p) VALUES (1, [], {}, {}, {}, (null, null))
SELECT * FROM bags
INSERT INTO bags (k, l, s, m, f, p) VALUES (1, [3, 1, 3], {'b', 'a', 'b'}, {'y': 1, 'x': 2}, {2, -1, 2}, (1)) USING TIMESTAMP 4000000000000000
UPDATE bags USING TIMESTAMP 4000000000000000 SET s = {'c'} WHERE k = 1
SELECT * FROM bags
INSERT INTO bags (k, l, m) VALUES (2, [1, 2, 1], {'a': 1})
UPDATE bags SET l = [8, 9] + l, m['b'] = 2, s = s + {'z'} WHERE k = 2
UPDATE bags SET l = l - [1], m = m - {'a'} WHERE k = 2
UPDATE bags SET l[1] = 7 WHERE k = 2
UPDATE bags SET l[3] = 7 WHERE k = 2
UPDATE bags SET l[0] = 7 WHERE k = 3
DELETE l[0], m['none'] FROM bags WHERE k = 2
SELECT * FROM bags WHERE k = 2
SELECT k FROM bags WHERE l CONTAINS 7 AND m CONTAINS KEY 'b' AND m['b'] = 2 ALLOW FILTERING
UPDATE bags SET l = [1, null] WHERE k = 2
UPDATE bags SET f = f + {1} WHERE k = 2
UPDATE bags SET m[null] = 1 WHERE k = 2
UPDATE bags SET l = ? WHERE k = 2 ## prepare 0x00000002000000040000
UPDATE bags SET p = (1, 'a', 2) WHERE k = 2

-- Constants and functions.
CREATE TABLE scalars (k int PRIMARY KEY, a ascii, b blob, dt date, dc decimal, db double, du duration, f float, ip inet, si smallint,
    t text, tm time, ts timestamp, tu timeuuid, u uuid, vi varint)
INSERT INTO scalars (k, t, db, f, dc, vi) VALUES (1, $$it's$$, 1e-3, 0.1, 1.50, -0)
INSERT INTO scalars (k, ts, dt, tm, du) VALUES (2, '2011-02-03 04:05:06.7-0130', '2011-02-03', '08:12:54.123', 1y2mo3w4d5h6m7s8ms9us10ns)
INSERT INTO scalars (k, ts, du, ip) VALUES (3, '2011-02-03T04:05Z', P0001-02-03T04:05:06, '::ffff:1.2.3.4')
INSERT INTO scalars (k, ts, b, tu) VALUES (4, '1296705906000', 0XAb, 50554D6E-29BB-11E5-B345-FEFF819CDC9F)
INSERT INTO scalars (k, a) VALUES (5, 'é')
INSERT INTO scalars (k, b) VALUES (5, 0xabc)
INSERT INTO scalars (k, si) VALUES (5, 32768)
INSERT INTO scalars (k, si) VALUES (5, 1.0)
INSERT INTO scalars (k, dt) VALUES (5, '2023-02-29')
INSERT INTO scalars (k, tm) VALUES (5, '24:00:00')
INSERT INTO scalars (k, ts) VALUES (5, 'yesterday')
INSERT INTO scalars (k, tu) VALUES (5, 00000000-0000-4000-8000-000000000000)
INSERT INTO scalars (k, u) VALUES (5, '00000000-0000-4000-8000-000000000000')
INSERT INTO scalars (k, tu) VALUES (5, uuid())
INSERT INTO scalars (k, b, t) VALUES (6, intAsBlob(7), blobAsText(0x6869))
SELECT * FROM scalars
SELECT toTimestamp(tu), toDate(tu), toUnixTimestamp(tu), toDate(ts), toUnixTimestamp(ts), toTimestamp(dt), toUnixTimestamp(dt) FROM scalars
SELECT to_timestamp(tu), min_timeuuid(ts), maxTimeuuid(ts), textAsBlob(t), token(k) FROM scalars
SELECT blobAsInt(b) FROM scalars WHERE k = 4
INSERT INTO scalars (k, tu, u, ts, dt, tm) VALUES (7, now(), uuid(), toTimestamp(now()), currentDate(), currentTime())
SELECT tu, u, ts, dt, tm, now(), currentTimestamp() FROM scalars WHERE k = 7 ## shape

-- Syntax.
SELEKT * FROM t
SELECT * FROM t WHERE
SELECT * FROM t WHERE v = 'open
SELECT * FROM t; SELECT * FROM t
select K from T where K = 4 /* that is all */ ;
