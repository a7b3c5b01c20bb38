package system

import (
	"context"
	"strings"

	"dynring/api/cql/query"
	"dynring/api/cql/schema"
	"dynring/api/cql/types"
)

type (
	row      = map[string][]byte
	rowsFunc = func(context.Context, *schema.Schema) ([]row, error)
)

const (
	memberColumns = `data_center text, host_id uuid, rack text, release_version text, schema_version uuid, tokens set<text>`
	optionColumns = `additional_write_policy text, allow_auto_snapshot boolean, bloom_filter_fp_chance double,
		caching frozen<map<text, text>>, cdc boolean, comment text, compaction frozen<map<text, text>>,
		compression frozen<map<text, text>>, crc_check_chance double, dclocal_read_repair_chance double,
		default_time_to_live int, extensions frozen<map<text, blob>>, gc_grace_seconds int, id uuid,
		incremental_backups boolean, max_index_interval int, memtable text, memtable_flush_period_in_ms int,
		min_index_interval int, read_repair text, read_repair_chance double, speculative_retry text`
	columnColumns = `table_name text, column_name text, clustering_order text, column_name_bytes blob, kind text, position int, type text`
)

// Keyspaces returns the built-in keyspaces. Tables about features that dynring lacks are there
// and empty, because drivers read them.
func (r Ring) Keyspaces() []query.BuiltinKeyspace {
	local := map[string]string{"class": "org.apache.cassandra.locator.LocalStrategy"}
	return []query.BuiltinKeyspace{
		{Name: "system", Replication: local, Tables: []query.VirtualTable{
			define("local", "key", r.rows(true, localColumns), memberColumns, `key text, bootstrapped text, broadcast_address inet,
				broadcast_port int, cluster_name text, cql_version text, gossip_generation int, listen_address inet, listen_port int,
				native_protocol_version text, partitioner text, rpc_address inet, rpc_port int, truncated_at map<uuid, blob>`),
			define("peers", "peer", r.rows(false, peerColumns), memberColumns, `peer inet, preferred_ip inet, rpc_address inet`),
			define("peers_v2", "peer, peer_port", r.rows(false, peerV2Columns), memberColumns,
				`peer inet, peer_port int, native_address inet, native_port int, preferred_ip inet, preferred_port int`),
			perKeyspace("size_estimates", "table_name, range_start, range_end", nil,
				`table_name text, range_start text, range_end text, mean_partition_size bigint, partitions_count bigint`),
		}},
		{Name: "system_schema", Replication: local, Tables: []query.VirtualTable{
			perKeyspace("keyspaces", "", keyspaceRows, `durable_writes boolean, replication frozen<map<text, text>>`),
			perKeyspace("tables", "table_name", perTable(tableRows), optionColumns, `table_name text, flags frozen<set<text>>`),
			perKeyspace("columns", "table_name, column_name", perTable(columnRows), columnColumns),
			perKeyspace("dropped_columns", "table_name, column_name", perTable(droppedRows),
				`table_name text, column_name text, dropped_time timestamp, kind text, type text`),
			perKeyspace("types", "type_name", typeRows, `type_name text, field_names frozen<list<text>>, field_types frozen<list<text>>`),
			perKeyspace("indexes", "table_name, index_name", nil, `table_name text, index_name text, kind text, options frozen<map<text, text>>`),
			perKeyspace("triggers", "table_name, trigger_name", nil, `table_name text, trigger_name text, options frozen<map<text, text>>`),
			perKeyspace("views", "view_name", nil, optionColumns,
				`view_name text, base_table_id uuid, base_table_name text, include_all_columns boolean, where_clause text`),
			perKeyspace("functions", "function_name, argument_types", nil, `function_name text, argument_types frozen<list<text>>,
				argument_names frozen<list<text>>, body text, called_on_null_input boolean, language text, return_type text`),
			perKeyspace("aggregates", "aggregate_name, argument_types", nil, `aggregate_name text, argument_types frozen<list<text>>,
				final_func text, initcond text, return_type text, state_func text, state_type text`),
		}},
		{Name: "system_virtual_schema", Replication: local, Tables: []query.VirtualTable{
			perKeyspace("keyspaces", "", nil),
			perKeyspace("tables", "table_name", nil, `table_name text, comment text`),
			perKeyspace("columns", "table_name, column_name", nil, columnColumns),
		}},
	}
}

func define(name, key string, rows rowsFunc, columns ...string) query.VirtualTable {
	return query.VirtualTable{Definition: "CREATE TABLE " + name + " (" + strings.Join(columns, ", ") + ", PRIMARY KEY (" + key + "))", Rows: rows}
}

// perKeyspace defines a table that has a partition for each keyspace.
func perKeyspace(name, clustering string, rowsOf func(*schema.Keyspace) []row, columns ...string) query.VirtualTable {
	t := define(name, strings.TrimSuffix("keyspace_name, "+clustering, ", "), nil, append(columns, "keyspace_name text")...)
	if rowsOf != nil {
		t.Rows = func(_ context.Context, s *schema.Schema) (rows []row, _ error) {
			for _, k := range s.Keyspaces() {
				rows = append(rows, with(rowsOf(k), "keyspace_name", k.Name)...)
			}
			return rows, nil
		}
	}
	return t
}

func perTable(rowsOf func(*schema.Table) []row) func(*schema.Keyspace) []row {
	return func(k *schema.Keyspace) (rows []row) {
		for _, t := range k.Tables {
			rows = append(rows, with(rowsOf(t), "table_name", t.Name)...)
		}
		return rows
	}
}

func with(rows []row, column, value string) []row {
	for _, r := range rows {
		r[column] = []byte(value)
	}
	return rows
}

func keyspaceRows(k *schema.Keyspace) []row {
	return []row{{"durable_writes": types.BooleanValue(k.DurableWrites), "replication": types.TextMapValue(k.Replication)}}
}

func tableRows(t *schema.Table) []row {
	r := row{
		"id":                         t.ID[:],
		"flags":                      types.TextSetValue([]string{"compound"}), // or drivers assume compact storage, and hide columns
		"dclocal_read_repair_chance": types.DoubleValue(0), "read_repair_chance": types.DoubleValue(0),
	}
	for _, o := range optionsOf(t) {
		r[o.name] = o.value
	}
	return []row{r}
}

func columnRows(t *schema.Table) (rows []row) {
	for _, c := range t.Columns {
		order := "none"
		if c.Kind == schema.Clustering {
			order = strings.ToLower(direction(c))
		}
		rows = append(rows, row{
			"column_name": []byte(c.Name), "column_name_bytes": []byte(c.Name), "clustering_order": []byte(order),
			"kind": []byte(c.Kind.String()), "position": types.IntValue(int32(c.Position)), "type": []byte(c.Type.String()),
		})
	}
	return rows
}

func droppedRows(t *schema.Table) (rows []row) {
	for _, c := range t.Dropped {
		kind := schema.Regular
		if c.Static {
			kind = schema.Static
		}
		rows = append(rows, row{
			"column_name": []byte(c.Name), "dropped_time": types.BigintValue(c.Time / 1000), "kind": []byte(kind.String()), "type": []byte(c.Type),
		})
	}
	return rows
}

func typeRows(k *schema.Keyspace) (rows []row) {
	for _, t := range k.Types {
		fieldTypes := make([]string, len(t.Elems))
		for i, field := range t.Elems {
			fieldTypes[i] = field.String()
		}
		rows = append(rows, row{"type_name": []byte(t.Name), "field_names": types.TextListValue(t.Fields), "field_types": types.TextListValue(fieldTypes)})
	}
	return rows
}
