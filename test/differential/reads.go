package main

import (
	"slices"
	"strings"
)

func (g *generator) query() string {
	if g.chance(6) {
		statics := slices.DeleteFunc(slices.Clone(g.data), func(c *column) bool { return !c.static })
		columns := slices.Concat(g.partition, some(g, statics, g.IntN(3)))
		return "SELECT DISTINCT " + joined(columns, ", ", nameOf) + " FROM t" + where(g.partitions(g.chance(30))) + g.limit("LIMIT", 30)
	}
	text := "SELECT " + g.selectors() + " FROM t"
	keyed := g.chance(65)
	relations := g.partitions(keyed)
	if keyed && g.chance(65) || g.chance(10) {
		relations = append(relations, g.slice()...)
	}
	filtered := g.chance(20)
	if filtered {
		relations = append(relations, g.filter(pick(g, g.columns()))...)
	}
	text += where(relations)
	if g.chance(8) {
		text += " GROUP BY " + joined(slices.Concat(g.partition, g.clustering[:g.IntN(len(g.clustering)+1)]), ", ", nameOf)
	}
	if len(g.clustering) > 0 && (keyed && g.chance(35) || g.chance(1)) {
		columns := g.clustering[:1+g.IntN(len(g.clustering))]
		if g.chance(5) {
			columns = some(g, g.clustering, 2)
		}
		text += " ORDER BY " + order(columns, g.chance(70))
	}
	text += g.limit("PER PARTITION LIMIT", 12) + g.limit("LIMIT", 25)
	if (filtered || !keyed) && g.chance(90) {
		text += " ALLOW FILTERING"
	}
	return text
}

func (g *generator) limit(words string, percent int) string {
	if !g.chance(percent) {
		return ""
	}
	return " " + words + " " + g.term(intValue(1+g.IntN(4)))
}

func (g *generator) token() string { return "token(" + joined(g.partition, ", ", nameOf) + ")" }

// partitions names some partitions, or else a range of them, or all.
func (g *generator) partitions(keyed bool) []string {
	switch {
	case keyed:
		return g.equalOrIn(g.partition)
	case g.chance(70):
		return nil
	}
	return g.bounds(g.token(), func() string {
		if g.chance(30) {
			return g.term(pick(g, g.samples["bigint"]))
		}
		return "token(" + joined(g.partition, ", ", g.sampleTerm) + ")"
	})
}

func (g *generator) filter(c *column) []string {
	switch n := g.IntN(10); {
	case c.descending: // Cassandra does not see that such a column is a collection.
	case c.kind == "map" && n < 3:
		return []string{c.name + " CONTAINS KEY " + g.term(g.value(c.elems[0]))}
	case c.kind == "map" && n < 6:
		part, t := g.part(c)
		return []string{part + " = " + g.term(g.value(t))}
	case c.isCollection() && (n < 7 || !c.frozen && n < 9):
		return []string{c.name + " CONTAINS " + g.term(g.value(c.elems[len(c.elems)-1]))}
	case g.chance(50):
		return []string{g.equal(c)}
	}
	return g.bounds(c.name, func() string { return g.sampleTerm(c) })
}

func (g *generator) selectors() string {
	switch n := g.IntN(100); {
	case n < 45:
		return "*"
	case n < 85:
		return joined(some(g, g.columns(), 1+g.IntN(5)), ", ", g.selector)
	}
	return joined(some(g, g.columns(), 1+g.IntN(3)), ", ", g.aggregate)
}

func (g *generator) selector(c *column) string {
	switch n := g.IntN(100); {
	case n < 5:
		return g.token()
	case n < 10:
		return c.name + ` AS "An alias"`
	case n < 50 && c.keys == nil && !c.multiCell():
		return pick(g, []string{"writetime(", "ttl("}) + c.name + ")"
	case n < 70 && c.kind == "udt":
		part, _ := g.part(c)
		return part
	}
	return c.name
}

func (g *generator) aggregate(c *column) string {
	functions := []string{"count", "min", "max"}
	if strings.HasSuffix(c.kind, "int") || c.kind == "float" || c.kind == "double" || c.kind == "decimal" {
		functions = append(functions, "sum", "avg", "sum", "avg")
	}
	switch n := g.IntN(100); {
	case n < 25:
		return "count(*)"
	case n < 30:
		return c.name
	}
	return pick(g, functions) + "(" + c.name + ")"
}
