package auth

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"dynring/quorum"
)

const maxScopeSize = 1024

// The kinds of scope, as users write them.
const (
	kindAll     = "all"
	kindCluster = "cluster"
	kindBucket  = "bucket"
	kindTable   = "table"
	kindLock    = "lock"
	kindConfig  = "config"
	kindZnode   = "znode"
)

// Scope is what a right is granted on, or needed on.
type Scope struct {
	kind, name string
	prefix     bool   // every name that starts with name
	family     string // of a table; "" is the whole table
}

// All is everything, users included.
func All() Scope { return Scope{kind: kindAll} }

// Cluster is the nodes and their upkeep, without the data.
func Cluster() Scope { return Scope{kind: kindCluster} }

// Bucket is a bucket's keys and settings.
func Bucket(name string) Scope { return Scope{kind: kindBucket, name: name} }

// Table is a table with all its families. CQL's are named keyspace.table.
func Table(name string) Scope { return Scope{kind: kindTable, name: name} }

// Family is one column family of a table.
func Family(table, family string) Scope { return Scope{kind: kindTable, name: table, family: family} }

// Lock is a lock.
func Lock(name string) Scope { return Scope{kind: kindLock, name: name} }

// Config is a configuration entry.
func Config(path string) Scope { return Scope{kind: kindConfig, name: path} }

// Znode is a znode.
func Znode(path string) Scope { return Scope{kind: kindZnode, name: path} }

// AsPrefix widens the scope to all whose names start with its own.
func (s Scope) AsPrefix() Scope {
	s.prefix = true
	return s
}

func (s Scope) hasPaths() bool {
	return s.kind == kindLock || s.kind == kindConfig || s.kind == kindZnode
}

// covers reports whether all of other lies within s.
func (s *Scope) covers(other *Scope) bool {
	if s.kind == kindAll {
		return true
	}
	rest, starts := strings.CutPrefix(other.name, s.name)
	switch {
	case s.kind != other.kind || !starts || s.family != "" && s.family != other.family:
		return false
	case s.prefix:
		return true
	case rest == "":
		return !other.prefix
	}
	return s.hasPaths() && rest[0] == '/'
}

// String is the form that ParseScope reads.
func (s Scope) String() string {
	if s.kind == kindAll || s.kind == kindCluster {
		return s.kind
	}
	text := s.kind + ":" + s.name
	if s.prefix {
		text += "*"
	}
	if s.family != "" {
		text += ":" + s.family
	}
	return text
}

// ParseScope reads "all", "cluster", KIND:NAME or table:NAME:FAMILY. A NAME that ends in *
// is a prefix.
func ParseScope(text string) (Scope, error) {
	var s Scope
	var named bool
	s.kind, s.name, named = strings.Cut(text, ":")
	hasFamily := false
	if s.kind == kindTable {
		s.name, s.family, hasFamily = strings.Cut(s.name, ":")
	}
	s.name, s.prefix = strings.CutSuffix(s.name, "*")
	// A path that ends in a slash names nothing, so it can only mean what is below.
	s.prefix = s.prefix || s.hasPaths() && strings.HasSuffix(s.name, "/")

	problem := ""
	switch {
	case len(text) > maxScopeSize || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		problem = "it must be up to 1024 bytes of text without control characters"
	case !named && (s.kind == kindAll || s.kind == kindCluster):
	case s.kind != kindBucket && s.kind != kindTable && !s.hasPaths():
		problem = "write all, cluster, bucket:NAME, table:NAME, table:NAME:FAMILY, lock:NAME, config:PATH or znode:/PATH"
	case s.name == "" && !s.prefix:
		problem = "the name is missing; " + s.kind + ":* is every one"
	case strings.Contains(s.name+s.family, "*"):
		problem = "* can only end a name, and not that of a family"
	case hasFamily && s.family == "":
		problem = "the family is missing; for the whole table, leave out the last colon"
	case s.kind == kindZnode && s.name != "" && s.name[0] != '/':
		problem = "a znode's path starts with a slash"
	case s.kind == kindConfig && strings.HasPrefix(s.name, "/"):
		problem = "a configuration path does not start with a slash"
	}
	if problem != "" {
		return Scope{}, quorum.Errorf(quorum.ErrInvalid, "%.100q is not a scope: %s", text, problem)
	}
	return s, nil
}

// Right is how much may be done. Each includes those before it.
type Right uint8

// The rights.
const (
	Read Right = iota + 1
	Write
	Admin
)

func (r Right) String() string { return [...]string{"no", "read", "write", "admin"}[r] }

// Grant is a right on a scope.
type Grant struct {
	Right Right
	On    Scope
}

// ParseGrant reads a right, "read", "write" or "admin", and a scope.
func ParseGrant(right, scope string) (Grant, error) {
	for r := Read; r <= Admin; r++ {
		if right == r.String() {
			on, err := ParseScope(scope)
			return Grant{r, on}, err
		}
	}
	return Grant{}, quorum.Errorf(quorum.ErrInvalid, "%.40q is not a right; there are read, write and admin", right)
}
