package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"dynring/api/cql/cqltest"
	"dynring/api/cql/frame"
)

const roundLength = 125

type column struct {
	name string
	*dataType
	keys       []value // of a key column: the few that it takes
	descending bool
	static     bool
}

func (c *column) definition() string {
	if c.static {
		return fmt.Sprintf("%s %s STATIC", c.name, c.dataType)
	}
	return fmt.Sprintf("%s %s", c.name, c.dataType)
}

func nameOf(c *column) string { return c.name }

// generator makes the statements of one round, on a table t. Most are sound. It does not know
// which of the others are: that is for Cassandra to say.
type generator struct {
	*rand.Rand
	samples map[string][]value
	steps   []step

	partition, clustering, data, dropped []*column
	defaultTTL                           bool
	ahead                                bool // whether some timestamps are in the future
	ttls                                 int  // given out so far

	// Of the statement being made:
	binding  int // the percentage of terms that are markers
	values   []cqltest.Value
	bounding bool // Cassandra does not check a bound for null, and mostly breaks down on one
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func pick[T any](g *generator, list []T) T { return list[g.IntN(len(list))] }

// some returns up to most of the items, in any order.
func some[T any](g *generator, list []T, most int) []T {
	list = slices.Clone(list)
	g.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list[:min(most, len(list))]
}

func generate(seed uint64, samples map[string][]value) []step {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), samples: samples}
	g.ahead = g.chance(60)
	g.createTable()
	for len(g.steps) < roundLength-2 {
		g.binding, g.values = pick(g, []int{0, 0, 50, 100}), nil
		var s step
		switch n := g.IntN(200); {
		case n < 90 || len(g.steps) < 20:
			s.text = g.write(true)
		case n < 100:
			s.text = g.batch()
		case n < 197:
			s.text, s.pageSize = g.query(), pick(g, []int{0, 0, 1, 2, 3, 5000})
			if strings.Contains(s.text, " IN ") && strings.Contains(s.text, "ORDER BY") && g.chance(80) {
				s.pageSize = 0 // Cassandra merges partitions only when unpaged.
			}
		default:
			s.text = g.alter()
		}
		s.values, s.prepare = g.values, len(g.values) > 0 && g.chance(80)
		g.steps = append(g.steps, s)
	}
	return append(g.steps, step{text: "SELECT * FROM t", pageSize: 7}, step{text: "DESCRIBE KEYSPACE"})
}

func (g *generator) createTable() {
	g.partition = g.keyColumns("p", pick(g, []int{1, 1, 2}))
	g.clustering = g.keyColumns("c", pick(g, []int{0, 1, 1, 2, 2, 3}))
	for range 1 + g.IntN(5) {
		g.data = append(g.data, g.dataColumn())
	}
	key := "(" + joined(g.partition, ", ", nameOf) + ")"
	options := []string{"comment = 'random'"}
	if len(g.clustering) > 0 {
		key += ", " + joined(g.clustering, ", ", nameOf)
		options = append(options, "CLUSTERING ORDER BY ("+order(g.clustering, false)+")")
	}
	if g.defaultTTL = g.chance(15); g.defaultTTL {
		options = append(options, fmt.Sprintf("default_time_to_live = %d", 5*ttlStep))
	}
	g.steps = append(g.steps, step{text: fmt.Sprintf("CREATE TABLE t (%s, PRIMARY KEY (%s)) WITH %s",
		joined(g.columns(), ", ", (*column).definition), key, strings.Join(options, " AND "))})
}

func order(columns []*column, reversed bool) string {
	return joined(columns, ", ", func(c *column) string {
		if c.descending != reversed {
			return c.name + " DESC"
		}
		return c.name + " ASC"
	})
}

func (g *generator) columns() []*column { return slices.Concat(g.partition, g.clustering, g.data) }

func (g *generator) keyColumns(prefix string, count int) (columns []*column) {
	for i := range count {
		c := &column{name: fmt.Sprint(prefix, i), dataType: g.dataType(pick(g, []int{0, 0, 1, 2}), true, true), descending: g.chance(40)}
		for range 8 / (count + 1) {
			key := g.value(c.dataType)
			for len(key.bytes) == 0 && prefix == "p" && count == 1 { // A whole partition key cannot be empty.
				key = g.value(c.dataType)
			}
			c.keys = append(c.keys, key)
		}
		columns = append(columns, c)
	}
	return columns
}

func (g *generator) dataColumn() *column {
	name := fmt.Sprintf("%c%d", 'a'+g.IntN(2)*('v'-'a'), len(g.data)+len(g.dropped))
	return &column{name: name, dataType: g.dataType(2, false, false), static: len(g.clustering) > 0 && g.chance(20)}
}

func (g *generator) alter() string {
	switch n := g.IntN(5); {
	case n == 0:
		return "TRUNCATE t"
	// In Cassandra, what was written with a timestamp still ahead comes back with its column. In dynring nothing does.
	case n <= 2 && len(g.dropped) > 0 && !g.ahead:
		g.data, g.dropped = append(g.data, g.dropped[0]), g.dropped[1:]
	case n <= 3 && len(g.data) > 1 && (g.data[0].kind != "udt" || g.data[0].frozen):
		g.data, g.dropped = g.data[1:], append(g.dropped, g.data[0])
		return "ALTER TABLE t DROP " + g.dropped[len(g.dropped)-1].name
	default:
		g.data = append(g.data, g.dataColumn())
	}
	return "ALTER TABLE t ADD " + g.data[len(g.data)-1].definition()
}

// term writes a value into the statement, or binds it.
func (g *generator) term(v value) string {
	if !g.chance(g.binding) || v.unsorted {
		// For a tuple or a user's type, Cassandra reads any constant in a notation left from Thrift.
		if g.IntN(300) == 0 && v.bytes != nil && v.literal[0] != '(' && !strings.HasPrefix(v.literal, "{f0") {
			return pick(g, g.samples[pick(g, scalarNames)]).literal // most likely of the wrong type
		}
		return v.literal
	}
	g.values = append(g.values, cqltest.Value{Bytes: v.bytes, Unset: g.IntN(80) == 0})
	return "?"
}

// sample picks a value to compare a column with.
func (g *generator) sample(c *column) value {
	switch {
	case g.IntN(200) == 0 && !g.bounding:
		return null
	case c.keys != nil && g.chance(93):
		return pick(g, c.keys)
	}
	return g.value(c.dataType)
}

func (g *generator) sampleTerm(c *column) string { return g.term(g.sample(c)) }

func (g *generator) equal(c *column) string { return c.name + " = " + g.sampleTerm(c) }

// equalOrIn restricts each column to one value, or sometimes to a few.
func (g *generator) equalOrIn(columns []*column) (relations []string) {
	for _, c := range columns {
		if g.chance(85) {
			relations = append(relations, g.equal(c))
			continue
		}
		list := make([]value, g.IntN(4))
		bytes := frame.AppendInt(nil, len(list))
		for i := range list {
			list[i] = pick(g, c.keys)
			bytes = frame.AppendBytes(bytes, list[i].bytes)
		}
		if g.chance(g.binding/2) && !slices.ContainsFunc(list, func(v value) bool { return v.unsorted }) {
			relations, g.values = append(relations, c.name+" IN ?"), append(g.values, cqltest.Value{Bytes: bytes})
		} else {
			relations = append(relations, c.name+" IN ("+joined(list, ", ", g.term)+")")
		}
	}
	return relations
}

// bounds gives a lower bound, an upper one, or both.
func (g *generator) bounds(left string, right func() string) (relations []string) {
	g.bounding = true
	defer func() { g.bounding = false }()
	for _, operator := range pick(g, [][]string{{">"}, {"<"}, {">", "<"}}) {
		relations = append(relations, left+" "+operator+pick(g, []string{" ", "= "})+right())
	}
	return relations
}

// slice restricts some of the clustering columns, the last of them perhaps to a range.
func (g *generator) slice() []string {
	fixed := g.IntN(len(g.clustering) + 1)
	relations, rest := g.equalOrIn(g.clustering[:fixed]), g.clustering[fixed:]
	if len(rest) == 0 || g.chance(30) {
		return relations
	}
	if g.chance(60) {
		return append(relations, g.bounds(rest[0].name, func() string { return g.sampleTerm(rest[0]) })...)
	}
	rest = rest[:1+g.IntN(len(rest))]
	names := "(" + joined(rest, ", ", nameOf) + ")"
	tuple := func() string { return "(" + joined(rest, ", ", g.sampleTerm) + ")" }
	switch g.IntN(5) {
	case 0:
		return append(relations, names+" = "+tuple())
	case 1:
		return append(relations, names+" IN ("+tuple()+", "+tuple()+")")
	}
	return append(relations, g.bounds(names, tuple)...)
}

func where(relations []string) string {
	if len(relations) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(relations, " AND ")
}
