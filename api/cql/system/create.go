package system

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"dynring/api/cql/schema"
	"dynring/api/cql/types"
)

// option is one of a table's options, as DESCRIBE spells it and as system_schema holds it.
type option struct {
	name, literal string
	value         []byte
}

// optionsOf returns the options in the order of DESCRIBE.
func optionsOf(t *schema.Table) []option {
	o := t.Options
	memtable := textOption("memtable", o.Memtable)
	if o.Memtable == "default" {
		memtable.value = nil
	}
	return []option{
		textOption("additional_write_policy", o.AdditionalWritePolicy),
		switchOption("allow_auto_snapshot", o.AllowAutoSnapshot, true),
		chanceOption("bloom_filter_fp_chance", o.BloomFilterFPChance),
		mapOption("caching", o.Caching),
		switchOption("cdc", o.CDC, false),
		textOption("comment", o.Comment),
		mapOption("compaction", o.Compaction),
		mapOption("compression", o.Compression),
		memtable,
		chanceOption("crc_check_chance", o.CRCCheckChance),
		intOption("default_time_to_live", o.DefaultTTL),
		mapOption("extensions", nil),
		intOption("gc_grace_seconds", o.GCGraceSeconds),
		switchOption("incremental_backups", o.IncrementalBackups, true),
		intOption("max_index_interval", o.MaxIndexInterval),
		intOption("memtable_flush_period_in_ms", o.MemtableFlushPeriod),
		intOption("min_index_interval", o.MinIndexInterval),
		textOption("read_repair", o.ReadRepair),
		textOption("speculative_retry", o.SpeculativeRetry),
	}
}

func textOption(name, s string) option { return option{name, types.QuoteString(s), []byte(s)} }

func intOption(name string, n int) option {
	return option{name, strconv.Itoa(n), types.IntValue(int32(n))}
}

// switchOption is null in system_schema while it has its usual setting.
func switchOption(name string, on, usual bool) option {
	o := option{name: name, literal: strconv.FormatBool(on)}
	if on != usual {
		o.value = types.BooleanValue(on)
	}
	return o
}

func chanceOption(name string, chance float64) option {
	literal := strconv.FormatFloat(chance, 'f', -1, 64)
	if !strings.Contains(literal, ".") {
		literal += ".0"
	}
	return option{name, literal, types.DoubleValue(chance)}
}

func mapOption(name string, m map[string]string) option {
	return option{name, "{" + strings.Join(entries(m), ", ") + "}", types.TextMapValue(m)}
}

func entries(m map[string]string) (list []string) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		list = append(list, types.QuoteString(key)+": "+types.QuoteString(m[key]))
	}
	return list
}

func qualified(keyspace, name string) string {
	return types.QuoteName(keyspace) + "." + types.QuoteName(name)
}

func direction(c *schema.Column) string {
	if c.Descending {
		return "DESC"
	}
	return "ASC"
}

func createKeyspace(k *schema.Keyspace) string {
	factors := maps.Clone(k.Replication)
	delete(factors, "class")
	class := "'class': " + types.QuoteString(strings.TrimPrefix(k.Replication["class"], "org.apache.cassandra.locator."))
	return fmt.Sprintf("CREATE KEYSPACE %s WITH replication = {%s}  AND durable_writes = %t;",
		types.QuoteName(k.Name), strings.Join(append([]string{class}, entries(factors)...), ", "), k.DurableWrites)
}

func createType(t *types.Type) string {
	fields := make([]string, len(t.Fields))
	for i, name := range t.Fields {
		fields[i] = types.QuoteName(name) + " " + t.Elems[i].String()
	}
	return "CREATE TYPE " + qualified(t.Keyspace, t.Name) + " " + block(fields) + ";"
}

func block(lines []string) string { return "(\n    " + strings.Join(lines, ",\n    ") + "\n)" }

// createTable returns the statement that would make t. With internals, it also has the
// table's id, and drops again the columns that have been dropped.
func createTable(t *schema.Table, internals bool) string {
	name := qualified(t.Keyspace, t.Name)
	var lines, options []string
	var history strings.Builder
	for _, c := range describedOrder(t) {
		lines = append(lines, columnLine(c.Name, c.Type.String(), c.Kind == schema.Static))
	}
	if internals {
		options = append(options, fmt.Sprintf("ID = %x-%x-%x-%x-%x", t.ID[:4], t.ID[4:6], t.ID[6:8], t.ID[8:10], t.ID[10:]))
		for _, c := range t.Dropped {
			line := columnLine(c.Name, c.Type, c.Static)
			fmt.Fprintf(&history, "\nALTER TABLE %s DROP %s USING TIMESTAMP %d;", name, types.QuoteName(c.Name), c.Time)
			if again := t.Column(c.Name); again != nil {
				fmt.Fprintf(&history, "\nALTER TABLE %s ADD %s;", name, columnLine(again.Name, again.Type.String(), again.Kind == schema.Static))
			} else {
				lines = append(lines, line)
			}
		}
	}
	if len(t.PartitionKey)+len(t.Clustering) == 1 {
		lines[0] += " PRIMARY KEY"
	} else {
		lines = append(lines, primaryKey(t))
	}
	if len(t.Clustering) > 0 {
		orders := listOf(t.Clustering, func(c *schema.Column) string { return columnName(c) + " " + direction(c) })
		options = append(options, "CLUSTERING ORDER BY ("+orders+")")
	}
	for _, o := range optionsOf(t) {
		options = append(options, o.name+" = "+o.literal)
	}
	return "CREATE TABLE " + name + " " + block(lines) + " WITH " + strings.Join(options, "\n    AND ") + ";" + history.String()
}

func columnLine(name, typeName string, static bool) string {
	line := types.QuoteName(name) + " " + typeName
	if static {
		return line + " static"
	}
	return line
}

func primaryKey(t *schema.Table) string {
	key := listOf(t.PartitionKey, columnName)
	if len(t.PartitionKey) > 1 {
		key = "(" + key + ")"
	}
	if len(t.Clustering) > 0 {
		key += ", " + listOf(t.Clustering, columnName)
	}
	return "PRIMARY KEY (" + key + ")"
}

func columnName(c *schema.Column) string { return types.QuoteName(c.Name) }

func listOf(columns []*schema.Column, spell func(*schema.Column) string) string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = spell(c)
	}
	return strings.Join(list, ", ")
}

// describedOrder is that of SELECT *, but with the multi-cell columns after the others of their kind.
func describedOrder(t *schema.Table) []*schema.Column {
	rank := func(c *schema.Column) int {
		if c.Type.MultiCell() {
			return 2*int(c.Kind) + 1
		}
		return 2 * int(c.Kind)
	}
	return slices.SortedStableFunc(slices.Values(t.Columns), func(a, b *schema.Column) int { return rank(a) - rank(b) })
}
