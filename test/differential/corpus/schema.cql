-- Keyspaces.
CREATE KEYSPACE $ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}
CREATE KEYSPACE IF NOT EXISTS $ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}
CREATE KEYSPACE $ks_2 WITH replication = {'class': 'NoSuchStrategy'}
CREATE KEYSPACE $ks_2 WITH replication = {'replication_factor': 1}
CREATE KEYSPACE $ks_2 WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 'x'}
CREATE KEYSPACE $ks_2 WITH replication = {'class': 'SimpleStrategy', 'replication_factor': -1}
CREATE KEYSPACE $ks_2 WITH replication = {'class': 'NetworkTopologyStrategy', 'elsewhere': 1}
CREATE KEYSPACE $ks_2 WITH durable_writes = true
CREATE KEYSPACE "$ks-2" WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}
CREATE KEYSPACE $ks_2 WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 1} AND durable_writes = false
SELECT * FROM system_schema.keyspaces WHERE keyspace_name IN ('$ks', '$ks_2')
ALTER KEYSPACE $ks_2 WITH durable_writes = true
DESCRIBE KEYSPACE $ks_2
DROP KEYSPACE $ks_2
DROP KEYSPACE $ks_2
DROP KEYSPACE IF EXISTS $ks_2
ALTER KEYSPACE $ks_2 WITH durable_writes = true
USE $ks_2
DROP KEYSPACE system
CREATE TABLE system.mine (k int PRIMARY KEY)
DROP TABLE system.local

-- Tables.
CREATE TABLE t (k int PRIMARY KEY, v text)
CREATE TABLE t (k int PRIMARY KEY, v text)
CREATE TABLE IF NOT EXISTS t (k text PRIMARY KEY)
CREATE TABLE $ks_2.t (k int PRIMARY KEY)
CREATE TABLE bad (k int, v int)
CREATE TABLE bad (k int PRIMARY KEY, v int PRIMARY KEY)
CREATE TABLE bad (k int PRIMARY KEY, k text)
CREATE TABLE bad (k int, PRIMARY KEY (j))
CREATE TABLE bad (k int, PRIMARY KEY (k, k))
CREATE TABLE bad (k list<int> PRIMARY KEY)
CREATE TABLE bad (k duration PRIMARY KEY)
CREATE TABLE bad (k int PRIMARY KEY, v list<list<int>>)
CREATE TABLE bad (k int PRIMARY KEY, v set<duration>)
CREATE TABLE bad (k int PRIMARY KEY, v frozen<int>)
CREATE TABLE bad (k int PRIMARY KEY, v nosuchtype)
CREATE TABLE bad (k int PRIMARY KEY, s int STATIC)
CREATE TABLE bad (k int, c int STATIC, PRIMARY KEY (k, c))
CREATE TABLE bad (k int, c int, d int, PRIMARY KEY (k, c, d)) WITH CLUSTERING ORDER BY (d DESC, c ASC)
CREATE TABLE bad (k int, c int, PRIMARY KEY (k, c)) WITH CLUSTERING ORDER BY (k DESC)
CREATE TABLE bad (k int PRIMARY KEY) WITH nosuchoption = 1
CREATE TABLE bad (k int PRIMARY KEY) WITH default_time_to_live = -1
CREATE TABLE bad (k int PRIMARY KEY) WITH gc_grace_seconds = -1
CREATE TABLE bad (k int PRIMARY KEY) WITH bloom_filter_fp_chance = 2
CREATE TABLE bad (k int PRIMARY KEY) WITH compaction = {'min_threshold': 4}
CREATE TABLE bad (k int PRIMARY KEY) WITH comment = 'a' AND comment = 'b'
CREATE TABLE "b-d" (k int PRIMARY KEY)
CREATE TABLE bad (select int PRIMARY KEY)
CREATE TABLE "Mixed" ("Key" int, "select" text, "a""b" int, type int, key int, PRIMARY KEY ("Key", "select"),)
  WITH comment = 'it''s' AND caching = {'keys': 'NONE', 'rows_per_partition': '10'} AND bloom_filter_fp_chance = 0.1 AND crc_check_chance = 0.5
  AND min_index_interval = 64 AND max_index_interval = 4096 AND read_repair = 'NONE' AND compression = {'enabled': 'false'}
DESCRIBE TABLE "Mixed"
ALTER TABLE t ADD (a int, b set<text>)
ALTER TABLE t ADD a int
ALTER TABLE t ADD IF NOT EXISTS a int
ALTER TABLE t ADD s int STATIC
ALTER TABLE t DROP k
ALTER TABLE t DROP nosuchcolumn
ALTER TABLE t DROP IF EXISTS nosuchcolumn
ALTER TABLE t ALTER v TYPE blob
ALTER TABLE t RENAME v TO w
ALTER TABLE t RENAME k TO id
ALTER TABLE nosuchtable ADD a int
ALTER TABLE IF EXISTS nosuchtable ADD a int
INSERT INTO t (id, v, a, b) VALUES (1, 'x', 2, {'y'})
ALTER TABLE t DROP (a, b)
ALTER TABLE t ADD a text
ALTER TABLE t ADD a int
SELECT * FROM t
SELECT keyspace_name, table_name, column_name, kind, type FROM system_schema.dropped_columns WHERE keyspace_name = '$ks'
ALTER TABLE t WITH default_time_to_live = 9000 AND comment = 'altered'
INSERT INTO t (id, a) VALUES (1, 3)
SELECT ttl(v), ttl(a) FROM t
DROP TABLE t
DROP TABLE t
DROP TABLE IF EXISTS t
TRUNCATE t
CREATE TABLE t (id int PRIMARY KEY, v text)
SELECT * FROM t

-- Types.
CREATE TYPE point (x int, y int)
CREATE TYPE point (x int)
CREATE TYPE IF NOT EXISTS point (x int)
CREATE TYPE bad (x int, x text)
CREATE TYPE bad (p point)
CREATE TYPE area (corners frozen<list<frozen<point>>>, "Name" text)
CREATE TABLE shapes (k frozen<point>, c tuple<int, text>, p point, a frozen<area>, s map<int, frozen<point>> STATIC, PRIMARY KEY (k, c)) WITH CLUSTERING ORDER BY (c DESC)
CREATE TABLE places (k int PRIMARY KEY, p point, f frozen<point>)
CREATE TABLE bad (k int PRIMARY KEY, v list<point>)
INSERT INTO places (k, p, f) VALUES (1, {x: 1, y: 2}, {y: 2})
INSERT INTO places (k, p) VALUES (1, {z: 1})
ALTER TYPE point ADD z int
DROP TYPE point
DROP TABLE shapes
ALTER TYPE point ADD IF NOT EXISTS z int
ALTER TYPE point ADD x int
ALTER TYPE point ADD me frozen<area>
ALTER TYPE point RENAME x TO east
ALTER TYPE point RENAME y TO east
UPDATE places SET p.z = 3 WHERE k = 1
SELECT p, f, p.east, f.z FROM places
DROP TYPE nosuchtype
DROP TYPE IF EXISTS nosuchtype
CREATE TABLE shapes (k frozen<point>, c tuple<int, text>, p point, a frozen<area>, s map<int, frozen<point>> STATIC, PRIMARY KEY (k, c)) WITH CLUSTERING ORDER BY (c DESC)

-- What drivers and cqlsh read.
SELECT * FROM system_schema.columns WHERE keyspace_name = ? ## prepare page=4 keyspace_name:0x00
SELECT * FROM system_schema.columns WHERE keyspace_name = '$ks' ## page=4
SELECT * FROM system_schema.types WHERE keyspace_name = '$ks'
SELECT * FROM system_schema.tables WHERE keyspace_name = '$ks' ## shape
SELECT table_name, flags, comment, caching, compaction, compression, default_time_to_live, gc_grace_seconds, speculative_retry FROM system_schema.tables WHERE keyspace_name = '$ks'
SELECT * FROM system_schema.views WHERE keyspace_name = '$ks'
SELECT * FROM system_schema.indexes WHERE keyspace_name = '$ks' AND table_name = 't'
SELECT * FROM system_schema.triggers WHERE keyspace_name = '$ks'
SELECT * FROM system_schema.functions WHERE keyspace_name = '$ks'
SELECT * FROM system_schema.aggregates WHERE keyspace_name = '$ks'
SELECT * FROM system_virtual_schema.columns WHERE keyspace_name = '$ks'
SELECT column_name, kind, position, type FROM system_schema.columns WHERE keyspace_name = 'system' AND table_name IN ('local', 'peers', 'peers_v2')
SELECT key, bootstrapped, data_center, rack, partitioner, rpc_port FROM system.local WHERE key = 'local'
SELECT * FROM system.peers_v2 WHERE peer = :address AND peer_port = :port ## port:0x00000001 address:0x00000000
DESCRIBE KEYSPACE ## page=2
DESC ONLY KEYSPACE $ks
DESC $ks
DESC TABLES
DESC TYPES
DESC FUNCTIONS
DESC AGGREGATES
DESC TYPE area
DESC shapes
DESC $ks.shapes
DESC COLUMNFAMILY $ks.places
DESC CLUSTER ## shape
DESC TABLE places WITH INTERNALS ## shape
DESC nosuchthing
DESC TABLE nosuchtable
DESC TYPE nosuchtype
DESC KEYSPACE $ks_2
DESC INDEX i
DESC FUNCTION f
DESC MATERIALIZED VIEW v

-- What is left for later.
INSERT INTO t (id) VALUES (1) IF NOT EXISTS ## refused
UPDATE t SET v = 'a' WHERE id = 1 IF v = 'b' ## refused
DELETE FROM t WHERE id = 1 IF EXISTS ## refused
CREATE TABLE counts (k int PRIMARY KEY, n counter) ## refused
CREATE INDEX ON t (v) ## refused
CREATE MATERIALIZED VIEW byv AS SELECT * FROM t WHERE v IS NOT NULL AND id IS NOT NULL PRIMARY KEY (v, id) ## refused
CREATE FUNCTION f (a int) CALLED ON NULL INPUT RETURNS int LANGUAGE java AS 'return a;' ## refused
SELECT JSON * FROM t ## refused
INSERT INTO t JSON '{"id": 1}' ## refused
SELECT toJson(v) FROM t ## refused
