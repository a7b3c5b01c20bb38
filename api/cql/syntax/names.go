package syntax

import (
	"regexp"
	"strings"
)

// reserved words are names only in double quotes.
var reserved = wordSet(`add allow alter and apply asc authorize batch begin by columnfamily create delete desc
	describe drop entries execute false from full grant if in index infinity insert into is keyspace limit
	materialized modify nan norecursive not null of on or order primary rename revoke schema select set table
	to token true truncate unlogged update use using view where with`)

// scalarTypes may name columns, but not a user's types.
var scalarTypes = wordSet(`ascii bigint blob boolean counter date decimal double duration float inet int
	smallint text time timestamp timeuuid tinyint uuid varchar varint`)

var plainName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// QuoteName spells a name so that it is read back as itself.
func QuoteName(name string) string {
	if plainName.MatchString(name) && !reserved[name] {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// QuoteTypeName is QuoteName for a user's type, which must not be taken for a built-in one.
func QuoteTypeName(name string) string {
	if scalarTypes[name] {
		return `"` + name + `"`
	}
	return QuoteName(name)
}

// QuoteString spells a string constant.
func QuoteString(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
