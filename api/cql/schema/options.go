package schema

import (
	"cmp"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"dynring/api/cql/fault"
	"dynring/api/cql/syntax"
)

// MaxTTL is 20 years, in seconds.
const MaxTTL = 20 * 365 * 24 * 60 * 60

// maxOptionsSize keeps the cluster map small, which every node holds and ZAB sends.
const maxOptionsSize = 64 << 10

// Options are a table's properties. Only DefaultTTL and GCGraceSeconds have an effect. The
// rest tune Cassandra's storage, and are kept for the tools that read them back.
type Options struct {
	DefaultTTL            int               `json:"default_time_to_live"`
	GCGraceSeconds        int               `json:"gc_grace_seconds"`
	AdditionalWritePolicy string            `json:"additional_write_policy"`
	AllowAutoSnapshot     bool              `json:"allow_auto_snapshot"`
	BloomFilterFPChance   float64           `json:"bloom_filter_fp_chance"`
	Caching               map[string]string `json:"caching"`
	CDC                   bool              `json:"cdc"`
	Comment               string            `json:"comment"`
	Compaction            map[string]string `json:"compaction"`
	Compression           map[string]string `json:"compression"`
	CRCCheckChance        float64           `json:"crc_check_chance"`
	IncrementalBackups    bool              `json:"incremental_backups"`
	MaxIndexInterval      int               `json:"max_index_interval"`
	Memtable              string            `json:"memtable"`
	MemtableFlushPeriod   int               `json:"memtable_flush_period_in_ms"`
	MinIndexInterval      int               `json:"min_index_interval"`
	ReadRepair            string            `json:"read_repair"`
	SpeculativeRetry      string            `json:"speculative_retry"`
}

const (
	compactionPackage  = "org.apache.cassandra.db.compaction."
	compressionPackage = "org.apache.cassandra.io.compress."
)

func defaultOptions() Options {
	return Options{
		GCGraceSeconds: 864000, AdditionalWritePolicy: "99p", AllowAutoSnapshot: true, BloomFilterFPChance: 0.01,
		Caching:        map[string]string{"keys": "ALL", "rows_per_partition": "NONE"},
		Compaction:     map[string]string{"class": compactionPackage + "SizeTieredCompactionStrategy", "max_threshold": "32", "min_threshold": "4"},
		Compression:    map[string]string{"class": compressionPackage + "LZ4Compressor", "chunk_length_in_kb": "16"},
		CRCCheckChance: 1, IncrementalBackups: true, MaxIndexInterval: 2048, Memtable: "default", MinIndexInterval: 128,
		ReadRepair: "BLOCKING", SpeculativeRetry: "99p",
	}
}

func badOption(format string, args ...any) error { return fault.Errorf(fault.Config, format, args...) }

func unknownProperty(p syntax.Property) error {
	return fault.Errorf(fault.Syntax, "Unknown property '%s'", p.Name)
}

func wrongForm(p syntax.Property, form string) error {
	return fault.Errorf(fault.Syntax, "the property '%s' takes %s", p.Name, form)
}

func (o *Options) set(properties []syntax.Property) error {
	for _, p := range properties {
		if err := o.setOne(p); err != nil {
			return err
		}
	}
	switch {
	case o.DefaultTTL > MaxTTL:
		return badOption("default_time_to_live can be at most %d (20 years)", MaxTTL)
	case o.BloomFilterFPChance == 0:
		return badOption("bloom_filter_fp_chance must be above 0")
	case o.MinIndexInterval < 1 || o.MaxIndexInterval < o.MinIndexInterval:
		return badOption("min_index_interval must be from 1 to max_index_interval, which is %d", o.MaxIndexInterval)
	case o.ReadRepair != "BLOCKING" && o.ReadRepair != "NONE":
		return badOption("read_repair must be 'BLOCKING' or 'NONE'")
	case len(encode(o)) > maxOptionsSize:
		return badOption("the properties of a table can take at most %d bytes", maxOptionsSize)
	}
	o.Memtable = cmp.Or(o.Memtable, "default")
	return nil
}

func (o *Options) setOne(p syntax.Property) error {
	switch p.Name {
	case "default_time_to_live":
		return setCount(&o.DefaultTTL, p)
	case "gc_grace_seconds":
		return setCount(&o.GCGraceSeconds, p)
	case "min_index_interval":
		return setCount(&o.MinIndexInterval, p)
	case "max_index_interval":
		return setCount(&o.MaxIndexInterval, p)
	case "memtable_flush_period_in_ms":
		return setCount(&o.MemtableFlushPeriod, p)
	case "bloom_filter_fp_chance":
		return setChance(&o.BloomFilterFPChance, p)
	case "crc_check_chance":
		return setChance(&o.CRCCheckChance, p)
	case "read_repair_chance", "dclocal_read_repair_chance": // gone from Cassandra, but not from old schemas
		return setChance(new(float64), p)
	case "allow_auto_snapshot":
		return setBool(&o.AllowAutoSnapshot, p)
	case "incremental_backups":
		return setBool(&o.IncrementalBackups, p)
	case "cdc":
		return setBool(&o.CDC, p)
	case "comment":
		return setText(&o.Comment, p)
	case "memtable":
		return setText(&o.Memtable, p)
	case "read_repair":
		p.Value = strings.ToUpper(p.Value)
		return setText(&o.ReadRepair, p)
	case "speculative_retry":
		return setRetry(&o.SpeculativeRetry, p)
	case "additional_write_policy":
		return setRetry(&o.AdditionalWritePolicy, p)
	case "caching":
		return setMap(&o.Caching, p, completeCaching)
	case "compaction":
		return setMap(&o.Compaction, p, completeCompaction)
	case "compression":
		return setMap(&o.Compression, p, completeCompression)
	case "extensions": // DESCRIBE prints it, and Cassandra ignores it
		return nil
	}
	return unknownProperty(p)
}

func setText(to *string, p syntax.Property) error {
	if p.Map != nil {
		return wrongForm(p, "a constant")
	}
	*to = p.Value
	return nil
}

func setBool(to *bool, p syntax.Property) error {
	switch strings.ToLower(p.Value) {
	case "true", "yes", "1":
		*to = true
	case "false", "no", "0":
		*to = false
	default:
		return wrongForm(p, "true or false")
	}
	return nil
}

func setCount(to *int, p syntax.Property) error {
	n, err := strconv.ParseInt(p.Value, 10, 32)
	if err != nil {
		return wrongForm(p, "an int")
	}
	if *to = int(n); n < 0 {
		return badOption("%s cannot be negative", p.Name)
	}
	return nil
}

func setChance(to *float64, p syntax.Property) (err error) {
	if *to, err = strconv.ParseFloat(p.Value, 64); err != nil {
		return wrongForm(p, "a number")
	}
	if *to >= 0 && *to <= 1 {
		return nil
	}
	return badOption("%s must be from 0 to 1", p.Name)
}

var retryPolicy = regexp.MustCompile(`^(?:(\d+(?:\.\d+)?)(P|PERCENTILE|MS)|ALWAYS|NEVER|NONE|(?:MIN|MAX)\(.+,.+\))$`)

func setRetry(to *string, p syntax.Property) error {
	if err := setText(to, p); err != nil {
		return err
	}
	switch m := retryPolicy.FindStringSubmatch(strings.ToUpper(p.Value)); {
	case m == nil:
		return badOption("%s must be like '99p', '50ms', 'ALWAYS' or 'NEVER'", p.Name)
	case m[1] != "":
		*to = strings.TrimSuffix(m[1], ".0") + strings.ToLower(strings.TrimSuffix(m[2], "ERCENTILE"))
	case m[0] == "NONE":
		*to = "NEVER"
	case !strings.Contains(m[0], "("):
		*to = m[0]
	}
	return nil
}

func setMap(to *map[string]string, p syntax.Property, complete func(map[string]string) error) error {
	if p.Map == nil {
		return wrongForm(p, "a map")
	}
	*to = maps.Clone(p.Map)
	return complete(*to)
}

func inPackage(prefix, class string) string {
	if strings.Contains(class, ".") {
		return class
	}
	return prefix + class
}

func completeCaching(m map[string]string) error {
	m["keys"] = strings.ToUpper(cmp.Or(m["keys"], "NONE"))
	m["rows_per_partition"] = strings.ToUpper(cmp.Or(m["rows_per_partition"], "NONE"))
	if len(m) > 2 || m["keys"] != "ALL" && m["keys"] != "NONE" {
		return badOption("caching takes only 'keys', which is 'ALL' or 'NONE', and 'rows_per_partition'")
	}
	return nil
}

func completeCompaction(m map[string]string) error {
	if m["class"] == "" {
		return badOption("compaction needs a 'class'")
	}
	m["class"] = inPackage(compactionPackage, m["class"])
	if m["class"] != compactionPackage+"UnifiedCompactionStrategy" {
		m["max_threshold"], m["min_threshold"] = cmp.Or(m["max_threshold"], "32"), cmp.Or(m["min_threshold"], "4")
	}
	return nil
}

func completeCompression(m map[string]string) error {
	oldClass, hasOldClass := m["sstable_compression"]
	class, chunk := cmp.Or(m["class"], oldClass), cmp.Or(m["chunk_length_in_kb"], m["chunk_length_kb"], "16")
	if len(m) == 0 || strings.EqualFold(m["enabled"], "false") || hasOldClass && class == "" {
		clear(m)
		m["enabled"] = "false"
		return nil
	}
	if class == "" {
		return badOption("compression needs a 'class', or 'enabled': false")
	}
	for _, key := range []string{"sstable_compression", "chunk_length_kb", "enabled"} {
		delete(m, key)
	}
	m["class"], m["chunk_length_in_kb"] = inPackage(compressionPackage, class), chunk
	return nil
}
