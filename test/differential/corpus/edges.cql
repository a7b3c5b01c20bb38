-- Constants at the edges of their types.
CREATE TABLE c (k int PRIMARY KEY, ts timestamp, d date, t time, du duration, ip inet, f float, db double, de decimal, vi varint, b blob, bo boolean, u uuid, tu timeuuid, a ascii, tx text, ti tinyint, bi bigint)
INSERT INTO c (k, ts) VALUES (2, '2024-01-02 3:04')
INSERT INTO c (k, ts) VALUES (3, '2024-01-02T03:04:05.6Z')
INSERT INTO c (k, ts) VALUES (4, '2024-01-02 03:04:05.678912+05:30')
INSERT INTO c (k, ts) VALUES (5, '2024-01-02 03:04:05 UTC')
INSERT INTO c (k, ts) VALUES (6, '2024-01-02+01')
INSERT INTO c (k, ts) VALUES (8, '')
INSERT INTO c (k, ts) VALUES (9, '-12345')
INSERT INTO c (k, ts) VALUES (13, '2024-01-02 03:04:05 +0100')
INSERT INTO c (k, ts) VALUES (14, '1500-01-02 03:04:05Z')
INSERT INTO c (k, ts) VALUES (15, '2024-01-02 03')
INSERT INTO c (k, ts) VALUES (17, '2024-01-02 03:04:05 GMT-03:00')
INSERT INTO c (k, ts) VALUES (18, '12024-01-02')
SELECT k, ts FROM c
INSERT INTO c (k, d) VALUES (1, '2024-1-2')
INSERT INTO c (k, d) VALUES (2, '-0001-01-01')
INSERT INTO c (k, d) VALUES (3, -1)
INSERT INTO c (k, d) VALUES (4, '2147483648')
INSERT INTO c (k, d) VALUES (5, 4294967296)
INSERT INTO c (k, d) VALUES (6, '+12024-01-01')
INSERT INTO c (k, d) VALUES (7, '')
INSERT INTO c (k, t) VALUES (1, '1:2:3')
INSERT INTO c (k, t) VALUES (2, '01:02')
INSERT INTO c (k, t) VALUES (3, 86400000000000)
INSERT INTO c (k, t) VALUES (4, '01:02:03.1234567891')
INSERT INTO c (k, t) VALUES (5, '123')
INSERT INTO c (k, t) VALUES (6, -1)
INSERT INTO c (k, t) VALUES (7, ?) ## 0xffffffffffffffff
SELECT k, d, t FROM c
INSERT INTO c (k, du) VALUES (1, '1h')
INSERT INTO c (k, du) VALUES (2, 1)
INSERT INTO c (k, du) VALUES (3, P2W)
INSERT INTO c (k, du) VALUES (4, -P0001-02-03T04:05:06)
INSERT INTO c (k, du) VALUES (5, 1Y2MO3H)
INSERT INTO c (k, du) VALUES (6, 1h1h)
INSERT INTO c (k, du) VALUES (7, '')
INSERT INTO c (k, du) VALUES (8, ?) ## 0x020100
INSERT INTO c (k, du) VALUES (9, 0)
INSERT INTO c (k, du) VALUES (10, PT5M)
INSERT INTO c (k, ip) VALUES (1, '')
INSERT INTO c (k, ip) VALUES (2, '::ffff:1.2.3.4')
SELECT k, du, ip FROM c
INSERT INTO c (k, f, db, de) VALUES (2, -NaN, -0, -0.0)
INSERT INTO c (k, f, db, de) VALUES (3, 16777217, 1E+2, 1E+2)
INSERT INTO c (k, de) VALUES (4, Infinity)
INSERT INTO c (k, de) VALUES (5, ?) ## 0x00000000
INSERT INTO c (k, de) VALUES (6, .5)
INSERT INTO c (k, vi, ti, bi) VALUES (1, -0, 007, +1)
INSERT INTO c (k, vi, ti) VALUES (1, -0, 007)
INSERT INTO c (k, bo, u) VALUES (1, 'true', null)
INSERT INTO c (k, u) VALUES (1, '50554d6e-29bb-11e5-b345-feff819cdc9f')
INSERT INTO c (k, bo) VALUES (2, ?) ## 0x02
INSERT INTO c (k, bo) VALUES (3, ?) ## 0x0102
INSERT INTO c (k, ti) VALUES (3, ?) ## 0x
INSERT INTO c (k, b) VALUES (3, 0x1)
INSERT INTO c (k, b) VALUES (3, 'ab')
INSERT INTO c (k, bi) VALUES (4, (int)3)
INSERT INTO c (k, vi) VALUES (4, (int)3)
INSERT INTO c (k, tx) VALUES (5, (ascii)'a')
INSERT INTO c (k, a) VALUES (5, (text)'a')
INSERT INTO c (k, bi) VALUES (5, toTimestamp('2020-01-01'))
INSERT INTO c (k, ts) VALUES (5, toUnixTimestamp(minTimeuuid(5)))
INSERT INTO c (k, ts) VALUES (6, toTimestamp(5))
INSERT INTO c (k, d) VALUES (6, toDate(5))
INSERT INTO c (k, d) VALUES (7, toDate('2020-01-01'))
INSERT INTO c (k, bi) VALUES (7, toUnixTimestamp('2020-01-01'))
INSERT INTO c (k, tu) VALUES (7, minTimeuuid(null))
INSERT INTO c (k, tu) VALUES (8, maxTimeuuid(?)) ## prepare 0x0000000000000001
INSERT INTO c (k, tu) VALUES (9, minTimeuuid(minTimeuuid(1)))
INSERT INTO c (k, bi, db, ti) VALUES (10, 2147483647 + 1, 1 / 2, 100 + 100)
INSERT INTO c (k, tx) VALUES (12, 'a' + 'b')
INSERT INTO c (k, ts) VALUES (13, '2020-01-31' + 1mo)
INSERT INTO c (k, bi) VALUES (14, -(1))
INSERT INTO c (k, bi) VALUES (15, (1 + 2) * 3)
INSERT INTO c (k, tx) VALUES (17, cast(1 AS text))
SELECT * FROM c
SELECT k, toTimestamp(ts) FROM c
SELECT k, toDate(d) FROM c
SELECT k, cast(ts AS text), cast(d AS text), cast(f AS text), cast(db AS text), cast(de AS text), cast(bo AS text), cast(tu AS date), cast(ip AS text) FROM c WHERE k IN (2, 3, 4, 7)
SELECT cast(t AS text) FROM c WHERE k IN (1, 5)
SELECT cast(tx AS int) FROM c
SELECT 1 FROM c
SELECT null FROM c
SELECT (int)1, (text)'a' AS x, (list<int>)[1], (int)null FROM c WHERE k = 1
SELECT (int)? FROM c WHERE k = 1 ## prepare 0x00000001
SELECT {k: tx}, {k}, [k, k], (k, k) FROM c WHERE k = 12
SELECT count(1), count(*), count(k), COUNT(2) FROM c
SELECT max(1) FROM c
SELECT system.count(*) FROM c
SELECT sum(ts) FROM c
SELECT writetime(k) FROM c
SELECT writetime() FROM c
SELECT token(k, k) FROM c
SELECT token(1), token(null) FROM c WHERE k = 1
SELECT to_date(ts), TODATE(ts), "toDate"(ts) FROM c WHERE k = 1
SELECT to_date(ts), TODATE(ts), int_as_blob(k), intAsBlob(k), varcharAsBlob(tx) FROM c WHERE k = 1
SELECT now(), current_timestamp(), currentDate(), current_time(), uuid() FROM c WHERE k = 1 ## shape
SELECT nothing(k) FROM c
SELECT k AS "A b", k AS key FROM c WHERE k = 1
SELECT DISTINCT count(*) FROM c
SELECT DISTINCT token(k) FROM c LIMIT 2
SELECT DISTINCT * FROM c
SELECT k FROM c WHERE k = 1 LIMIT ? ## null
SELECT k FROM c WHERE k = 1 LIMIT -1
SELECT k FROM c WHERE k = 1 LIMIT 2147483648
SELECT k FROM c WHERE k != 1
SELECT k FROM c WHERE (k = 1)
SELECT k FROM c WHERE k = 1 OR k = 2
SELECT k FROM c WHERE k IN (1, null)
SELECT k FROM c WHERE k IN ? ## null
SELECT k FROM c WHERE k IN ? ## unset
SELECT k FROM c WHERE token(k) = token(1)
SELECT k FROM c WHERE token(k) > null
SELECT k FROM c WHERE token(k) > token(?) LIMIT 1 ## 0x
SELECT k FROM c WHERE token(k) < -9223372036854775808 LIMIT 2
SELECT k FROM c WHERE token(k) = -9223372036854775808 LIMIT 2
SELECT k FROM c WHERE token(k) > 0 AND k IN (1, 2, 3, 4, 5)
SELECT k FROM c WHERE token(k) > 0 AND k > 3
SELECT k FROM c WHERE token(k) > 0 AND k > 3 ALLOW FILTERING
SELECT k FROM c WHERE token(k) IN (1)
SELECT k FROM c WHERE tx = null ALLOW FILTERING
SELECT k FROM c WHERE tx IN () ALLOW FILTERING
SELECT k FROM c WHERE ts < 5 ALLOW FILTERING
SELECT k FROM c WHERE ts = '' ALLOW FILTERING
SELECT k FROM c WHERE du = 14d ALLOW FILTERING
SELECT k FROM c WHERE du > 1d ALLOW FILTERING
SELECT k FROM c WHERE tx LIKE 'a%' ALLOW FILTERING
SELECT k FROM c WHERE k = 1;;
INSERT INTO c (k) VALUES (1) USING TTL ? AND TIMESTAMP ? ## null unset
INSERT INTO c (k) VALUES (1) USING TIMESTAMP ? ## null
INSERT INTO c (k) VALUES (1) USING TIMESTAMP ? ## 0x
INSERT INTO c (k) VALUES (1) USING TTL 1000 AND TTL 2000
INSERT INTO c (k) VALUES (1, 2)
DELETE FROM c USING TTL 1 WHERE k = 1
UPDATE c SET bi = bi + 1 WHERE k = 1
UPDATE c SET bi = bi -1 WHERE k = 1
UPDATE c SET bi = ti WHERE k = 1
BEGIN BATCH SELECT * FROM c APPLY BATCH
BEGIN BATCH USING TIMESTAMP ? UPDATE c SET bi = ? WHERE k = ? APPLY BATCH ## prepare 0x0000000000000001 null 0x00000001

-- Statics, and lists that are read before they are changed.
CREATE TYPE pair (a int, b frozen<list<int>>)
CREATE TABLE s (k int, c int, d int, x int STATIC, sl list<int> STATIC, l list<int>, m map<int, int>, st set<int>, fm frozen<map<int, int>>, u pair, tp tuple<int, set<int>>, PRIMARY KEY (k, c, d))
UPDATE s SET sl = sl + [1], l = [1, 2, 3] WHERE k = 1 AND c IN (1, 2) AND d = 0
UPDATE s SET l = l + [4], l[0] = 9 WHERE k = 1 AND c = 1 AND d = 0
UPDATE s SET l = [8] + l, l[0] = 7 WHERE k = 1 AND c = 2 AND d = 0
SELECT sl, l FROM s
UPDATE s SET l = l + [5], l = l - [5] WHERE k = 1 AND c = 1 AND d = 0
SELECT sl, l FROM s
BEGIN BATCH UPDATE s SET l = l + [6] WHERE k = 1 AND c = 3 AND d = 0; UPDATE s SET l[0] = 5 WHERE k = 1 AND c = 3 AND d = 0 APPLY BATCH
UPDATE s SET sl[0] = 3 WHERE k = 1
DELETE l[?] FROM s WHERE k = 1 AND c = 1 AND d = 0 ## unset
DELETE l[0], l[1] FROM s WHERE k = 1 AND c = 1 AND d = 0
UPDATE s SET l[?] = ? WHERE k = 1 AND c = 1 AND d = 0 ## unset unset
UPDATE s SET l[9] = ? WHERE k = 1 AND c = 1 AND d = 0 ## unset
UPDATE s SET m[?] = ? WHERE k = 1 AND c = 1 AND d = 0 ## null unset
UPDATE s SET m = m + null, st = st - null, l = null + l WHERE k = 1 AND c = 1 AND d = 0
UPDATE s SET m = m - {1: 1} WHERE k = 1 AND c = 1 AND d = 0
UPDATE s SET m = m - ?, st = st - ? WHERE k = 1 AND c = 1 AND d = 0 ## prepare null null
DELETE st[?], m[?], l[?] FROM s WHERE k = 1 AND c = 1 AND d = 0 ## prepare 0x00000001 0x00000001 unset
UPDATE s SET st[1] = 1 WHERE k = 1 AND c = 1 AND d = 0
UPDATE s SET st = [1] WHERE k = 1 AND c = 1 AND d = 0
UPDATE s SET l = {} WHERE k = 1 AND c = 1 AND d = 0
UPDATE s SET l = ?, m = ? WHERE k = 1 AND c = 4 AND d = 0 ## 0x 0x
UPDATE s SET fm = ? WHERE k = 1 AND c = 4 AND d = 0 ## 0x
UPDATE s SET tp = ?, u = ? WHERE k = 1 AND c = 5 AND d = 0 ## 0x 0x
UPDATE s SET l = ? WHERE k = 1 AND c = 6 AND d = 0 ## 0x00000001ffffffff
UPDATE s SET l = [?] WHERE k = 1 AND c = 6 AND d = 0 ## unset
UPDATE s SET u = {a: 1, a: 2} WHERE k = 1 AND c = 8 AND d = 0
UPDATE s SET u = {} WHERE k = 1 AND c = 8 AND d = 0
UPDATE s SET u = (1, [2]) WHERE k = 1 AND c = 9 AND d = 0
UPDATE s SET fm = {2: 1, 1: 2}, st = {1, 2}, m = {1: 1, 2: 2}, l = [1] WHERE k = 1 AND c = 11 AND d = 0
SELECT * FROM s
SELECT fm[1], st[1], st[5], m[?], u.b, u.a FROM s WHERE k = 1 ## prepare 0x00000001
SELECT m[null] FROM s
SELECT l[0] FROM s
SELECT writetime(m), writetime(u), writetime(u.a), writetime(m[1]), maxwritetime(l), writetime(fm), writetime(fm[1]), writetime(x) FROM s WHERE k = 1
SELECT max(l), min(m), count(st), max(u) FROM s
SELECT x FROM s WHERE k = 1 AND c = 1
SELECT k, x FROM s WHERE k = 1
SELECT DISTINCT x FROM s WHERE k = 1
SELECT DISTINCT k FROM s WHERE k = 1 ORDER BY c DESC
SELECT c FROM s WHERE k = 1 AND c IN (1) ORDER BY d DESC
SELECT c FROM s WHERE k = 1 AND (c) = (1) ORDER BY d DESC
SELECT c AS e FROM s WHERE k = 1 ORDER BY e
SELECT c AS e FROM s WHERE k = 1 GROUP BY e
SELECT c FROM s WHERE k = 1 GROUP BY c, c
SELECT c, count(*) FROM s WHERE k = 1 GROUP BY c ORDER BY c DESC LIMIT 3 ## page=2
SELECT c FROM s WHERE k = 1 AND (c, d) IN ? ## prepare 0x000000010000001000000004000000010000000400000000
SELECT c FROM s WHERE k = 1 AND (c, d) IN (?, ?) ## prepare 0x00000004000000010000000400000000 0x00000004000000020000000400000000
SELECT c FROM s WHERE k = 1 AND (c, d) > (1)
SELECT c FROM s WHERE k = 1 AND (c, d) > (1, null)
SELECT c FROM s WHERE k = 1 AND c IN (?, ?) ## prepare 0x00000001 unset
SELECT c FROM s WHERE k IN (?, ?) AND c = 1 ## prepare 0x00000001 0x00000002
SELECT c FROM s WHERE k IN (?) AND c = 1 ## prepare 0x00000001
SELECT c FROM s WHERE k = 1 AND (d) > (0) ALLOW FILTERING
SELECT c FROM s WHERE k = 1 AND (d) IN ((0), (1)) AND c > 9 ALLOW FILTERING
SELECT c FROM s WHERE (c, d) > (9, 0) ALLOW FILTERING
SELECT c FROM s WHERE (c, d) IN ((1, 0), (2, 0)) ALLOW FILTERING
SELECT c FROM s WHERE k = 1 AND c = 1 AND c = 1
SELECT c FROM s WHERE fm[1] = 2 ALLOW FILTERING
SELECT c FROM s WHERE m[1] > 0 ALLOW FILTERING
SELECT c FROM s WHERE m[?] = ? AND st CONTAINS ? AND fm CONTAINS KEY ? ALLOW FILTERING ## prepare 0x00000001 0x00000001 0x00000001 0x00000001
SELECT c FROM s WHERE fm > {} AND fm CONTAINS 1 ALLOW FILTERING
SELECT c FROM s WHERE st CONTAINS null ALLOW FILTERING
SELECT c FROM s WHERE u = {a: 1} ALLOW FILTERING
SELECT c FROM s WHERE tp >= (1) ALLOW FILTERING
INSERT INTO s (k) VALUES (2)
INSERT INTO s (k, c, x) VALUES (2, 1, 1)
INSERT INTO s (k, c, d, x) VALUES (2, 1, 1, 1)
DELETE x FROM s WHERE k = 2 AND c = 1 AND d = 1
DELETE x, l FROM s WHERE k = 2
DELETE FROM s WHERE k = 2 AND d = 1
DELETE FROM s WHERE token(k) = 1
DELETE FROM s WHERE k = 1 AND c IN (1, 2) AND d >= 0
DELETE FROM s WHERE k = 1 AND (c, d) >= (10, 0)
SELECT k, c, x FROM s

-- Definitions.
CREATE TABLE d1 (k int, c int, PRIMARY KEY (k, c)) WITH CLUSTERING ORDER BY (c)
CREATE TABLE d2 (k int, c int, PRIMARY KEY (k, c)) WITH CLUSTERING ORDER BY (c DESC, c ASC)
CREATE TABLE d3 (k int PRIMARY KEY, v frozen<frozen<list<int>>>, w frozen<list<set<int>>>, x tuple<list<int>, pair>)
CREATE TABLE d4 (k int PRIMARY KEY, v set<frozen<list<duration>>>)
CREATE TABLE d5 (k int PRIMARY KEY, v frozen<int>)
CREATE TABLE d6 (k int PRIMARY KEY, v list)
CREATE TABLE d7 (k int PRIMARY KEY, v "int")
CREATE TABLE d8 (k int PRIMARY KEY, v system.pair)
CREATE TABLE d9 (k int PRIMARY KEY, int int, list text, map text, ttl int, count int, json int, distinct int, cast int, default int, writetime int, "select" int, "é" int)
SELECT int, list, map, ttl, count, json, distinct, cast, default, writetime, "select" FROM d9
SELECT * FROM d9
CREATE TABLE "d 10" (k int PRIMARY KEY)
CREATE TABLE d11_6789012345678901234567890123456789012345678901234567890 (k int PRIMARY KEY)
CREATE TABLE d14 (k int PRIMARY KEY) WITH default_time_to_live = '5' AND cdc = false AND comment = 5
CREATE TABLE d15 (k int PRIMARY KEY) WITH gc_grace_seconds = 'x'
CREATE TABLE d16 (k int PRIMARY KEY) WITH compaction = 'x'
CREATE TABLE d17 (k int PRIMARY KEY) WITH compression = {}
CREATE TABLE d18 (k int PRIMARY KEY) WITH compaction = {'class': 'LeveledCompactionStrategy'} AND caching = {'rows_per_partition': 10} AND speculative_retry = '95.5PERCENTILE'
CREATE TABLE d19 (k int PRIMARY KEY) WITH compaction = {'class': 'UnifiedCompactionStrategy'} AND compression = {'class': 'ZstdCompressor', 'enabled': true} AND speculative_retry = '10ms'
CREATE TABLE d20 (k int PRIMARY KEY) WITH compaction = {}
CREATE TABLE d21 (k int PRIMARY KEY) WITH caching = {'keys': 'SOME'}
CREATE TABLE d22 (k int PRIMARY KEY) WITH read_repair = 'sometimes'
CREATE TABLE d23 (k int PRIMARY KEY) WITH comment = 'a' AND comment = 'b'
CREATE TABLE d24 (k int PRIMARY KEY, k text)
CREATE TABLE IF NOT EXISTS d9 (k int PRIMARY KEY) WITH colour = 1
CREATE TABLE nowhere.d (k int PRIMARY KEY)
DROP TABLE IF EXISTS nowhere.d
DROP TABLE nowhere.d
ALTER TABLE IF EXISTS nothing ADD v int
ALTER TABLE IF EXISTS nowhere.nothing ADD v int
ALTER TABLE d9 DROP IF EXISTS nothing
ALTER TABLE d9 DROP list
ALTER TABLE d9 ADD list blob
ALTER TABLE d9 DROP count
ALTER TABLE d9 ADD count blob
ALTER TABLE d9 ADD count date
ALTER TABLE d9 ADD a int, b int
ALTER TABLE d9 ALTER map TYPE blob
ALTER TABLE d9 RENAME k TO k
ALTER TABLE s DROP u
ALTER TABLE s DROP tp
CREATE TYPE text (a int)
CREATE TYPE "text" (a int)
CREATE TYPE list (a int)
CREATE TYPE point (a int)
CREATE TYPE key (a int, a text)
CREATE TYPE IF NOT EXISTS pair (z int)
ALTER TYPE pair ADD IF NOT EXISTS a int
ALTER TYPE pair ADD c list<int>
ALTER TYPE IF EXISTS nothing ADD c int
DROP TYPE IF EXISTS nowhere.nothing
TRUNCATE TABLE nothing
USE nowhere
SELECT table_name, column_name, type FROM system_schema.columns WHERE keyspace_name = '$ks' AND table_name IN ('d3', 'd9')
SELECT table_name, bloom_filter_fp_chance, caching, comment, compaction, compression, default_time_to_live, speculative_retry FROM system_schema.tables WHERE keyspace_name = '$ks' AND table_name IN ('d14', 'd17', 'd18', 'd19')
ALTER KEYSPACE $ks WITH replication = {'class': 'SimpleStrategy'}
ALTER KEYSPACE $ks WITH replication = {'replication_factor': 1}
ALTER KEYSPACE $ks WITH replication = {'class': 'Other'}
ALTER KEYSPACE $ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 'x'}
ALTER KEYSPACE $ks WITH replication = {'class': 'SimpleStrategy', 'datacenter1': 1}
ALTER KEYSPACE $ks WITH replication = 1
ALTER KEYSPACE $ks WITH durable_writes = 'perhaps'
SELECT durable_writes, replication FROM system_schema.keyspaces WHERE keyspace_name = '$ks'
ALTER KEYSPACE nowhere WITH durable_writes = true
