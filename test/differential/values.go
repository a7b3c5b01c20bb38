package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"dynring/api/cql/frame"
)

// literals has values of each scalar type, chosen to sit where orders and encodings go wrong.
var literals = map[string]string{
	"ascii":     `'a' | 'A' | 'ab' | '~' | 'it''s' | ''`,
	"bigint":    `0 | 1 | -1 | 4294967296 | 9223372036854775807 | -9223372036854775808`,
	"blob":      `0x00 | 0x0000 | 0x00ff | 0x7f | 0x80 | 0xff | 0xffff | 0x`,
	"boolean":   `true | false`,
	"date":      `'1970-01-01' | '1969-12-31' | '2024-02-29' | '0001-01-01' | 0 | 4294967295`,
	"decimal":   `0 | 1.5 | -1.5 | 0.001 | -0.25 | 1e10 | 123456789012345678901234567890.5`,
	"double":    `0.0 | -0.0 | 1.5 | -2.25 | 1024 | 0.125 | NaN | Infinity | -Infinity`,
	"duration":  `1h30m | -2d | 1y2mo | 0s | 5ns | P1W`,
	"float":     `0.0 | -0.0 | 1.5 | -2.25 | 3 | NaN | Infinity`,
	"inet":      `'127.0.0.1' | '10.0.0.1' | '255.255.255.255' | '::1' | 'ff02::1'`,
	"int":       `0 | 1 | 2 | -1 | 256 | 2147483647 | -2147483648`,
	"smallint":  `0 | 1 | -1 | 256 | 32767 | -32768`,
	"text":      `'a' | 'b' | 'ab' | 'B' | 'é' | '𝄞' | '￥' | 'a b' | ''`,
	"time":      `'00:00:00' | '12:34:56.789' | '23:59:59.999999999' | 1`,
	"timestamp": `0 | -1 | '2024-02-29 12:00:00+0000' | '2024-02-29T12:00:00.123Z' | '1960-01-01 00:00+0100' | 4102444800000`,
	"timeuuid": `00000000-0000-1000-8000-000000000000 | ffffffff-0000-1000-8000-000000000000 | 00000000-0001-1000-8000-000000000000 |
		00000000-0001-1000-7f00-000000000000 | 00000000-0001-1000-8000-000000000080 | 50554d6e-29bb-11e5-b345-feff819cdc9f`,
	"tinyint": `0 | 1 | -1 | 127 | -128`,
	"uuid": `ffffffff-0000-1000-8000-000000000000 | 00000000-0001-1000-8000-000000000000 | 00000000-0001-1000-7f00-000000000000 |
		00000000-0000-4000-8000-000000000000 | ffffffff-ffff-4fff-bfff-ffffffffffff | 7fffffff-0000-3000-8000-000000000000`,
	"varint": `0 | 1 | -1 | 127 | 128 | -128 | -129 | 18446744073709551616 | -18446744073709551616`,
}

var scalarNames = slices.Sorted(maps.Keys(literals))

// value is a term, as written and as bound.
type value struct {
	literal string
	bytes   []byte
	// unsorted marks a value with a frozen set or map in any order. It is never bound: the
	// protocol wants those sorted, and Cassandra stores some as they come.
	unsorted bool
}

var null = value{literal: "null"}

// encodeSamples has Cassandra encode the literals, so that bound values owe nothing to dynring.
func (p *pair) encodeSamples() (map[string][]value, error) {
	samples := map[string][]value{}
	for name, list := range literals {
		for literal := range strings.SplitSeq(list, "|") {
			literal = strings.TrimSpace(literal)
			o, err := p.cassandra.run(step{text: fmt.Sprintf("SELECT (%s) %s FROM system.local", name, literal)}, 0)
			if err := cmp.Or(err, o.Err()); err != nil {
				return nil, fmt.Errorf("encode %s as %s: %w", literal, name, err)
			}
			samples[name] = append(samples[name], value{literal: literal, bytes: o.Rows[0][0]})
		}
	}
	return samples, nil
}

// dataType is a scalar, or a list, set, map, tuple or udt.
type dataType struct {
	kind    string
	elems   []*dataType
	frozen  bool
	name    string  // of a udt, whose fields are f0, f1...
	samples []value // of a scalar
}

func (t *dataType) String() string {
	name := cmp.Or(t.name, t.kind)
	if t.name == "" && t.elems != nil {
		name += "<" + joined(t.elems, ", ", (*dataType).String) + ">"
	}
	if t.frozen {
		return "frozen<" + name + ">"
	}
	return name
}

func (t *dataType) isCollection() bool { return t.kind == "list" || t.kind == "set" || t.kind == "map" }

func (t *dataType) multiCell() bool { return t.elems != nil && !t.frozen }

func joined[T any](list []T, separator string, spell func(T) string) string {
	parts := make([]string, len(list))
	for i, item := range list {
		parts[i] = spell(item)
	}
	return strings.Join(parts, separator)
}

// scalar picks a type with a few of its values, so that statements often meet the same ones.
func (g *generator) scalar(ordered bool) *dataType {
	name := pick(g, scalarNames)
	if g.chance(25) || ordered && name == "duration" {
		name = pick(g, []string{"int", "text"})
	}
	return &dataType{kind: name, samples: some(g, g.samples[name], 4)}
}

// dataType picks a type nested to at most that depth. An ordered one can be part of a key.
func (g *generator) dataType(depth int, ordered, frozen bool) *dataType {
	if depth == 0 || g.chance(45) {
		return g.scalar(ordered)
	}
	t := &dataType{kind: pick(g, []string{"list", "set", "map", "tuple", "udt"})}
	t.frozen = frozen || t.kind == "tuple" || g.chance(25)
	width := map[string]int{"list": 1, "set": 1, "map": 2}[t.kind]
	for i := range cmp.Or(width, 1+g.IntN(3)) {
		isKey := i == 0 && (t.kind == "set" || t.kind == "map")
		t.elems = append(t.elems, g.dataType(g.IntN(depth), ordered || isKey, true))
	}
	if t.kind == "udt" {
		t.name = fmt.Sprintf("u%d", len(g.steps))
		var fields []string
		for i, elem := range t.elems {
			fields = append(fields, fmt.Sprintf("f%d %s", i, elem))
		}
		g.steps = append(g.steps, step{text: fmt.Sprintf("CREATE TYPE %s (%s)", t.name, strings.Join(fields, ", "))})
	}
	return t
}

// value picks a value. The elements of sets and maps come in any order, and may repeat.
func (g *generator) value(t *dataType) value {
	if t.elems == nil {
		return pick(g, t.samples)
	}
	var parts []string
	bytes, repeats := []byte{}, 1
	if t.isCollection() {
		repeats = g.IntN(4)
		bytes = frame.AppendInt(bytes, repeats)
	}
	unsorted := t.frozen && t.kind != "list" && repeats > 1
	// Of two values for one key in a map's literal, Cassandra keeps either, by chance. So keys
	// that may be equal, as any two compound ones may, get the same value.
	held, key := map[string]value{}, ""
	for range repeats {
		for i, elem := range t.elems {
			v := g.value(elem)
			if earlier, ok := held[key]; t.kind == "map" && i == 1 && ok {
				v = earlier
			} else if i == 1 {
				held[key] = v
			} else if elem.elems == nil {
				key = v.literal
			}
			if !t.isCollection() && g.chance(15) {
				v = null
			}
			bytes, unsorted = frame.AppendBytes(bytes, v.bytes), unsorted || v.unsorted
			switch {
			case t.kind == "udt":
				parts = append(parts, fmt.Sprintf("f%d: %s", i, v.literal))
			case t.kind == "map" && i == 1:
				parts[len(parts)-1] += ": " + v.literal
			default:
				parts = append(parts, v.literal)
			}
		}
	}
	brackets := cmp.Or(map[string]string{"list": "[]", "tuple": "()"}[t.kind], "{}")
	return value{brackets[:1] + strings.Join(parts, ", ") + brackets[1:], bytes, unsorted}
}

func intValue(n int) value { return value{literal: fmt.Sprint(n), bytes: frame.AppendInt(nil, n)} }
