package tablefile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"dynring/api/wire"
)

// columnNames turns the names in a file into FAMILY:QUALIFIER.
type columnNames struct {
	table    wire.Table
	families []string // sorted
	// family takes the names that start with no family of their own. It is implied if
	// nobody chose it, and the table has no other.
	family  string
	implied bool
	respelt map[string]bool // families that were found in another letter case
	warn    func(string)
}

func newColumnNames(table wire.Table, o ImportOptions) (*columnNames, error) {
	n := &columnNames{table: table, families: slices.Sorted(maps.Keys(table.Families)), respelt: map[string]bool{}, warn: o.Progress.Warn}
	switch {
	case o.Family != "":
		if n.family = n.find(o.Family); n.family == "" {
			return nil, fmt.Errorf("--family: %w", n.undeclared(o.Family))
		}
	case o.Key != "" && len(n.families) == 1:
		n.family, n.implied = n.families[0], true
	}
	return n, nil
}

// find returns the one family that a name can mean, or "".
func (n *columnNames) find(name string) (family string) {
	if _, ok := n.table.Families[name]; ok {
		return name
	}
	for _, declared := range n.families {
		if strings.EqualFold(declared, strings.TrimSpace(name)) {
			if family != "" {
				return ""
			}
			family = declared
		}
	}
	if family != "" && !n.respelt[family] {
		n.respelt[family] = true
		n.warn(fmt.Sprintf("taking %.140q for the family %s", name, family))
	}
	return family
}

func (n *columnNames) resolve(name string) (string, error) {
	prefix, qualifier, hasColon := strings.Cut(name, ":")
	if hasColon {
		switch family := n.find(prefix); {
		case family == prefix && family != "":
			return name, nil
		case family != "":
			return family + ":" + qualifier, nil
		case n.family == "" || n.implied:
			return "", fmt.Errorf("the column %.100q: %w, or pass --family to make all of this name a qualifier", name, n.undeclared(prefix))
		}
	}
	if n.family == "" {
		return "", fmt.Errorf("the column %.100q names no family; write FAMILY:QUALIFIER, or pass --family with one of %s", name, strings.Join(n.families, ", "))
	}
	return n.family + ":" + name, nil
}

func (n *columnNames) undeclared(family string) error {
	return fmt.Errorf("table %s has no family %.140q, only %s; add it with dynctl table alter", n.table.Name, family, strings.Join(n.families, ", "))
}

// familyOf takes a resolved name.
func familyOf(table wire.Table, column string) wire.Family {
	name, _, _ := strings.Cut(column, ":")
	return table.Families[name]
}
