-- Tracing, in the manner of Jaeger.
CREATE TYPE IF NOT EXISTS $ks.attribute (key text, kind text, string_value text, long_value bigint, double_value double, binary_value blob,)
CREATE TYPE IF NOT EXISTS $ks.event (ts bigint, fields frozen<list<frozen<$ks.attribute>>>)
CREATE TYPE IF NOT EXISTS $ks.origin (service_name text, tags frozen<list<frozen<attribute>>>)
CREATE TABLE IF NOT EXISTS $ks.spans ( -- one partition a trace
    trace_id blob, span_id bigint, span_hash bigint, operation text, flags int, start_time bigint, // microseconds
    duration bigint, tags list<frozen<attribute>>, events list<frozen<event>>, origin frozen<origin>,
    PRIMARY KEY (trace_id, span_id, span_hash))
  WITH compaction = {'compaction_window_size': '1', 'compaction_window_unit': 'HOURS', 'class': 'org.apache.cassandra.db.compaction.TimeWindowCompactionStrategy'}
    AND default_time_to_live = 172000 AND speculative_retry = 'NONE' AND gc_grace_seconds = 10800; /* three hours */
CREATE TABLE IF NOT EXISTS by_service (service text, bucket int, start_time bigint, trace_id blob, PRIMARY KEY ((service, bucket), start_time))
  WITH CLUSTERING ORDER BY (start_time DESC) AND compaction = {'min_threshold': '4', 'max_threshold': '32', 'class': 'SizeTieredCompactionStrategy'}
CREATE TABLE by_duration (service text, operation text, bucket timestamp, duration bigint, start_time bigint, trace_id blob,
    PRIMARY KEY ((service, operation, bucket), duration, start_time, trace_id)) WITH CLUSTERING ORDER BY (duration DESC, start_time DESC)
INSERT INTO spans (trace_id, span_id, span_hash, operation, start_time, tags, events, origin) VALUES (0x01, 1, 7, 'GET', 100,
    [{key: 'code', kind: 'long', long_value: 200}], [{ts: 101, fields: [{key: 'event', string_value: 'sent'}]}], {service_name: 'shop', tags: []})
INSERT INTO spans (trace_id, span_id, span_hash, operation, tags, origin) VALUES (?, ?, ?, ?, ?, ?) ## prepare 0x01 0x0000000000000002 0x0000000000000008 0x505554 0x0000000100000005000000016b 0x0000000473686f70
SELECT trace_id, span_id, operation, tags, events, origin, ttl(operation) FROM spans WHERE trace_id = ? ## prepare page=1 0x01
INSERT INTO by_service (service, bucket, start_time, trace_id) VALUES ('shop', 0, 100, 0x01)
INSERT INTO by_service (service, bucket, start_time, trace_id) VALUES ('shop', 1, 300, 0x02)
INSERT INTO by_service (service, bucket, start_time, trace_id) VALUES ('shop', 2, 200, 0x03)
INSERT INTO by_service (service, bucket, start_time, trace_id) VALUES ('shop', 0, 400, 0x04)
SELECT trace_id FROM by_service WHERE bucket IN (0,1,2,3) AND service = ? AND start_time > ? AND start_time < ? ORDER BY start_time DESC LIMIT ? ## prepare 0x73686f70 0x0000000000000000 0x0000000000001000 0x00000003
SELECT trace_id FROM by_service WHERE bucket IN (0,1,2,3) AND service = 'shop' ORDER BY start_time DESC LIMIT 3 ## page=2
SELECT trace_id FROM by_service WHERE bucket IN ? AND service = 'shop' ## prepare 0x0000000200000004000000020000000400000000
INSERT INTO by_duration (service, operation, bucket, duration, start_time, trace_id) VALUES ('shop', '', '2024-01-01 10:00+0000', 5, 100, 0x01)
INSERT INTO by_duration (service, operation, bucket, duration, start_time, trace_id) VALUES ('shop', '', '2024-01-01 10:00+0000', 9, 300, 0x02)
SELECT trace_id FROM by_duration WHERE bucket = 1704103200000 AND service = 'shop' AND operation = '' AND duration > 1 AND duration < 10 LIMIT 5
SELECT service FROM by_service
TRUNCATE spans
SELECT * FROM spans

-- A chunk index, in the manner of Loki.
CREATE TABLE IF NOT EXISTS chunk_index (hash text, range blob, value blob, PRIMARY KEY (hash, range))
INSERT INTO chunk_index (hash, range, value) VALUES ('h', 0x6100, 0x01)
INSERT INTO chunk_index (hash, range, value) VALUES ('h', 0x61ff, 0x02)
INSERT INTO chunk_index (hash, range, value) VALUES ('h', 0x62, 0x01)
SELECT range, value FROM chunk_index WHERE hash = ? AND range >= ? AND range < ? ## prepare 0x68 0x61 0x61ff
SELECT range, value FROM chunk_index WHERE hash = ? AND range >= ? AND value = ? ALLOW FILTERING ## prepare 0x68 0x61 0x01
DELETE FROM chunk_index WHERE hash = ? AND range = ? ## prepare 0x68 0x62
SELECT * FROM chunk_index

-- A graph's edges, in the manner of JanusGraph.
CREATE TABLE IF NOT EXISTS edges (key blob, column1 blob, value blob, PRIMARY KEY (key, column1))
  WITH compression = {'class': 'LZ4Compressor', 'chunk_length_in_kb': 64} AND speculative_retry = '99PERCENTILE'
INSERT INTO edges (key, column1, value) VALUES (:key, :column1, :value) USING TIMESTAMP :timestamp AND TTL :ttl ## prepare 0x01 0x02 0x03 0x0000000000000010 0x00002710
INSERT INTO edges (key, column1, value) VALUES (?, ?, ?) USING TIMESTAMP ? AND TTL ? ## prepare 0x02 0x05 0x06 0x0000000000000010 unset
BEGIN UNLOGGED BATCH DELETE FROM edges USING TIMESTAMP 17 WHERE key = 0x01 AND column1 = 0x09; INSERT INTO edges (key, column1, value) VALUES (0x01, 0x09, 0x) USING TIMESTAMP 18; APPLY BATCH
SELECT column1, value, WRITETIME(value) AS writetime, TTL(value) FROM edges WHERE key = :key AND column1 >= :a AND column1 < :b LIMIT :maxrows ## prepare 0x01 0x00 0xff 0x7fffffff
SELECT key, column1, value FROM edges WHERE token(key) >= :a AND token(key) < :b AND column1 >= :c AND column1 <= :d ALLOW FILTERING ## prepare page=1 0x8000000000000000 0x7fffffffffffffff 0x00 0x06
SELECT key, column1 FROM edges WHERE key IN :keys AND column1 IN (0x02, 0x05) PER PARTITION LIMIT :most ## prepare 0x0000000200000001020000000101 0x00000001

-- An event journal, in the manner of Pekko Persistence.
CREATE TABLE IF NOT EXISTS messages (persistence_id text, partition_nr bigint, sequence_nr bigint, timestamp timeuuid, timebucket text,
    event blob, meta map<text, blob>, tags set<text>, PRIMARY KEY ((persistence_id, partition_nr), sequence_nr, timestamp))
  WITH gc_grace_seconds = 864000 AND compaction = {'class': 'SizeTieredCompactionStrategy', 'enabled': true, 'tombstone_compaction_interval': 86400,
    'tombstone_threshold': 0.2, 'unchecked_tombstone_compaction': false, 'bucket_high': 1.5, 'bucket_low': 0.5, 'max_threshold': 32, 'min_threshold': 4}
CREATE TABLE IF NOT EXISTS snapshots (persistence_id text, sequence_nr bigint, timestamp bigint, snapshot blob, PRIMARY KEY (persistence_id, sequence_nr))
  WITH CLUSTERING ORDER BY (sequence_nr DESC)
CREATE TABLE tag_views (tag text, timebucket bigint, timestamp timeuuid, persistence_id text, PRIMARY KEY ((tag, timebucket), timestamp, persistence_id))
BEGIN UNLOGGED BATCH
    INSERT INTO messages (persistence_id, partition_nr, sequence_nr, timestamp, event, tags) VALUES ('cart', 0, 1, 50554d6e-29bb-11e5-b345-feff819cdc9f, 0x01, {'b', 'a'})
    INSERT INTO messages (persistence_id, partition_nr, sequence_nr, timestamp, event, meta) VALUES ('cart', 0, 2, 50554d6f-29bb-11e5-b345-feff819cdc9f, 0x02, {'m': 0x00})
    INSERT INTO messages (persistence_id, partition_nr, sequence_nr, timestamp, event, tags) VALUES ('cart', 0, 3, 50554d70-29bb-11e5-b345-feff819cdc9f, 0x03, {})
  APPLY BATCH
SELECT sequence_nr FROM messages WHERE persistence_id = ? AND partition_nr = ? ORDER BY sequence_nr DESC LIMIT 1 ## prepare 0x63617274 0x0000000000000000
SELECT * FROM messages WHERE persistence_id = 'cart' AND partition_nr = 0 AND sequence_nr >= 1 AND sequence_nr <= 9223372036854775807 ## page=2
DELETE FROM messages WHERE persistence_id = ? AND partition_nr = ? AND sequence_nr >= 0 AND sequence_nr <= ? ## prepare 0x63617274 0x0000000000000000 0x0000000000000002
SELECT * FROM messages
SELECT DISTINCT persistence_id, partition_nr FROM messages
INSERT INTO snapshots (persistence_id, sequence_nr, timestamp, snapshot) VALUES ('cart', 1, 10, 0x01)
INSERT INTO snapshots (persistence_id, sequence_nr, timestamp, snapshot) VALUES ('cart', 5, 50, 0x05)
SELECT * FROM snapshots WHERE persistence_id = 'cart' AND sequence_nr <= 9 AND sequence_nr >= 0 LIMIT 1
INSERT INTO tag_views (tag, timebucket, timestamp, persistence_id) VALUES ('a', 1, 50554d6e-29bb-11e5-b345-feff819cdc9f, 'cart')
SELECT *  FROM tag_views WHERE tag = 'a' AND timebucket = 1 AND timestamp > minTimeuuid('2015-01-01 00:00+0000') AND timestamp < maxTimeuuid('2016-01-01 00:00+0000') ORDER BY timestamp ASC

-- Time series, in the manner of ThingsBoard.
CREATE TABLE IF NOT EXISTS readings (entity_type text, entity_id timeuuid, key text, partition bigint, ts bigint,
    bool_v boolean, str_v text, long_v bigint, dbl_v double, PRIMARY KEY ((entity_type, entity_id, key, partition), ts))
CREATE TABLE partitions (entity_id timeuuid, key text, partition bigint, PRIMARY KEY ((entity_id, key), partition))
  WITH CLUSTERING ORDER BY (partition ASC) AND compaction = {'class': 'LeveledCompactionStrategy'}
INSERT INTO readings (entity_type, entity_id, key, partition, ts, long_v) VALUES ('DEVICE', 50554d6e-29bb-11e5-b345-feff819cdc9f, 'heat', 0, 1, 20) USING TTL 86000
INSERT INTO readings (entity_type, entity_id, key, partition, ts, long_v, dbl_v) VALUES ('DEVICE', 50554d6e-29bb-11e5-b345-feff819cdc9f, 'heat', 0, 2, 25, 0.5)
INSERT INTO readings (entity_type, entity_id, key, partition, ts, dbl_v, str_v) VALUES ('DEVICE', 50554d6e-29bb-11e5-b345-feff819cdc9f, 'heat', 0, 3, 21.25, 'x')
SELECT count(long_v), count(dbl_v), count(bool_v), min(long_v), max(dbl_v), min(str_v), max(bool_v), sum(long_v), sum(dbl_v), avg(long_v), max(ts) FROM readings
  WHERE entity_type = 'DEVICE' AND entity_id = 50554d6e-29bb-11e5-b345-feff819cdc9f AND key = 'heat' AND partition = 0 AND ts >= 1 AND ts < 4 ## prepare page=2
DELETE FROM readings WHERE entity_type = 'DEVICE' AND entity_id = 50554d6e-29bb-11e5-b345-feff819cdc9f AND key = 'heat' AND partition = 0 AND ts >= 1 AND ts < 3
SELECT key, ts, bool_v, str_v, long_v, dbl_v FROM readings
  WHERE entity_type = 'DEVICE' AND entity_id = 50554d6e-29bb-11e5-b345-feff819cdc9f AND key = 'heat' AND partition = 0 AND ts > 0 ORDER BY ts DESC LIMIT 10

-- YCSB.
CREATE TABLE usertable (y_id varchar PRIMARY KEY, field0 varchar, field1 varchar)
INSERT INTO usertable (y_id, field0, field1) VALUES ('user1', 'a', 'b')
UPDATE usertable SET field1 = ? WHERE y_id = ? ## prepare 0x63 0x7573657232
SELECT * FROM usertable WHERE token(y_id) >= token(?) LIMIT ? ## prepare 0x7573657231 0x0000000a
DESCRIBE KEYSPACE
