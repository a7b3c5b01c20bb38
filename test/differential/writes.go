package main

import (
	"fmt"
	"slices"
	"strings"
)

// write makes an INSERT, UPDATE or DELETE, which may bear its own timestamp if timed is set.
func (g *generator) write(timed bool) string {
	switch n := g.IntN(100); {
	case n < 50:
		return g.insert(timed)
	case n < 80:
		return g.update(timed)
	}
	return g.delete(timed)
}

func (g *generator) batch() string {
	text, timed := "BEGIN "+pick(g, []string{"", "UNLOGGED "})+"BATCH", true
	if !g.defaultTTL && g.chance(20) {
		text, timed = text+" USING TIMESTAMP "+g.timestamp(), false
	}
	for range g.IntN(5) {
		text += " " + g.write(timed) + ";"
	}
	return text + " APPLY BATCH"
}

// timestamp picks from a few, so that writes tie: mostly long past, and sometimes far ahead.
func (g *generator) timestamp() string {
	if g.ahead && g.chance(25) {
		return pick(g, []string{"4000000000000000", "4000000000000001"})
	}
	return pick(g, []string{"-1", "0", "1", "2", "2", "3"})
}

// using never gives out a TTL twice. Between writes of one timestamp and one TTL, the winner
// would depend on the second in which each server got them.
func (g *generator) using(timed, expiring bool) string {
	var options []string
	timed = timed && g.chance(25)
	if timed {
		options = append(options, "TIMESTAMP "+g.timestamp())
	}
	if expiring && (g.chance(20) || timed && g.defaultTTL) {
		g.ttls++
		ttl := intValue((10 + g.ttls) * ttlStep * min(1, g.IntN(5)))
		if timed {
			options = append(options, "TTL "+ttl.literal)
		} else {
			options = append(options, "TTL "+g.term(ttl))
		}
	}
	if len(options) == 0 {
		return ""
	}
	return " USING " + strings.Join(options, " AND ")
}

func (g *generator) valueOrNull(t *dataType) string {
	if g.chance(10) {
		return g.term(null)
	}
	return g.term(g.value(t))
}

// keyFor returns the key that a write of these columns needs, and now and then a wrong one.
func (g *generator) keyFor(columns []*column, clusteredStatics bool) []*column {
	key := slices.Concat(g.partition, g.clustering)
	onlyStatics := len(columns) > 0 && !slices.ContainsFunc(columns, func(c *column) bool { return !c.static })
	if onlyStatics && !clusteredStatics {
		key = key[:len(g.partition)]
	}
	if g.chance(2) {
		return some(g, key, max(1, len(key)-1))
	}
	return key
}

func (g *generator) insert(timed bool) string {
	data := some(g, g.data, g.IntN(len(g.data)+3))
	columns := slices.Concat(g.keyFor(data, g.chance(50)), data)
	values := joined(columns, ", ", func(c *column) string {
		if c.keys != nil {
			return g.sampleTerm(c)
		}
		return g.valueOrNull(c.dataType)
	})
	return fmt.Sprintf("INSERT INTO t (%s) VALUES (%s)%s", joined(columns, ", ", nameOf), values, g.using(timed, true))
}

func (g *generator) update(timed bool) string {
	data := some(g, g.data, 1+g.IntN(3))
	return "UPDATE t" + g.using(timed, true) + " SET " + joined(data, ", ", g.assignment) + where(g.equalOrIn(g.keyFor(data, g.chance(5))))
}

func (g *generator) assignment(c *column) string {
	if !c.multiCell() && g.chance(99) || c.elems == nil || g.chance(25) {
		return c.name + " = " + g.valueOrNull(c.dataType)
	}
	switch n := g.IntN(10); {
	case !c.isCollection() || n < 3 && c.kind != "set":
		part, t := g.part(c)
		return part + " = " + g.valueOrNull(t)
	case n < 5 && c.kind == "list":
		return fmt.Sprintf("%s = %s + %[1]s", c.name, g.term(g.value(c.dataType)))
	case n < 8:
		return fmt.Sprintf("%s = %[1]s + %s", c.name, g.term(g.value(c.dataType)))
	case c.kind == "map":
		return fmt.Sprintf("%s = %[1]s - %s", c.name, g.term(g.value(&dataType{kind: "set", elems: c.elems[:1]})))
	}
	return fmt.Sprintf("%s -= %s", c.name, g.term(g.value(c.dataType)))
}

// part names an element or a field of a column.
func (g *generator) part(c *column) (string, *dataType) {
	switch c.kind {
	case "list":
		return c.name + "[" + g.term(intValue(g.IntN(2))) + "]", c.elems[0]
	case "set", "map":
		return c.name + "[" + g.term(g.value(c.elems[0])) + "]", c.elems[len(c.elems)-1]
	}
	i := g.IntN(len(c.elems))
	return fmt.Sprintf("%s.f%d", c.name, i), c.elems[i]
}

func (g *generator) delete(timed bool) string {
	if g.chance(55) {
		return "DELETE FROM t" + g.using(timed, false) + where(append(g.equalOrIn(g.partition), g.slice()...))
	}
	data := some(g, g.data, 1+g.IntN(2))
	targets := joined(data, ", ", func(c *column) string {
		if c.multiCell() && g.chance(60) {
			part, _ := g.part(c)
			return part
		}
		return c.name
	})
	return "DELETE " + targets + " FROM t" + g.using(timed, false) + where(g.equalOrIn(g.keyFor(data, g.chance(5))))
}
