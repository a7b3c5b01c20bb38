package expr

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"dynring/api/cql/fault"
	"dynring/api/cql/layout"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
	"dynring/ring"
)

// generator is a function without arguments.
type generator struct {
	result *types.Type
	make   func(*Env) ([]byte, error)
}

// conversion is one overload of a function with one argument. It is not called with null.
type conversion struct {
	from, to *types.Type
	convert  func([]byte) ([]byte, error)
}

// The tables are by name without underscores, since to_date and toDate are one function.
var (
	generators = map[string]generator{
		"now":              {types.Timeuuid, newTimeuuid},
		"currenttimeuuid":  {types.Timeuuid, newTimeuuid},
		"uuid":             {types.UUID, func(env *Env) ([]byte, error) { return RandomUUID(env.World), nil }},
		"currenttimestamp": {types.Timestamp, fromClock(func(t time.Time) []byte { return types.BigintValue(t.UnixMilli()) })},
		"currentdate":      {types.Date, fromClock(func(t time.Time) []byte { return types.DateValue(t.UnixMilli()) })},
		"currenttime": {types.Time, fromClock(func(t time.Time) []byte {
			return types.BigintValue(int64(t.Sub(t.Truncate(24 * time.Hour)).Truncate(time.Millisecond)))
		})},
	}
	conversions = allConversions()
)

func allConversions() map[string][]conversion {
	all := map[string][]conversion{
		"todate":          fromMillis(types.Date, types.DateValue, types.Timeuuid, types.Timestamp),
		"totimestamp":     fromMillis(types.Timestamp, types.BigintValue, types.Timeuuid, types.Date),
		"tounixtimestamp": fromMillis(types.Bigint, types.BigintValue, types.Timeuuid, types.Timestamp, types.Date),
		"dateof":          fromMillis(types.Timestamp, types.BigintValue, types.Timeuuid),
		"unixtimestampof": fromMillis(types.Bigint, types.BigintValue, types.Timeuuid),
		// The last bytes of a timeuuid compare as signed.
		"mintimeuuid": fromMillis(types.Timeuuid, func(ms int64) []byte { return types.TimeuuidValue(ms, 0, 0x8080808080808080) }, types.Timestamp),
		"maxtimeuuid": fromMillis(types.Timeuuid, func(ms int64) []byte { return types.TimeuuidValue(ms, 9999, 0x7F7F7F7F7F7F7F7F) }, types.Timestamp),
	}
	addBlob := func(name string, t *types.Type) {
		all[name+"asblob"] = []conversion{{t, types.Blob, types.Blob.Check}}
		all["blobas"+name] = []conversion{{types.Blob, t, t.Check}}
	}
	addBlob("varchar", types.Text)
	for _, t := range types.Scalars {
		if t != types.Blob {
			addBlob(t.Name, t)
		}
	}
	return all
}

func fromMillis(to *types.Type, build func(millis int64) []byte, sources ...*types.Type) (overloads []conversion) {
	for _, from := range sources {
		overloads = append(overloads, conversion{from, to, func(value []byte) ([]byte, error) {
			if len(value) == 0 {
				return nil, nil
			}
			return build(from.Millis(value)), nil
		}})
	}
	return overloads
}

func fromClock(build func(time.Time) []byte) func(*Env) ([]byte, error) {
	return func(env *Env) ([]byte, error) {
		micros, err := env.Timestamp()
		return build(time.UnixMicro(micros)), err
	}
}

// withVariant marks the second half of a UUID as following RFC 4122.
func withVariant(tail uint64) uint64 { return tail>>2 | 1<<63 }

func newTimeuuid(env *Env) ([]byte, error) {
	micros, err := env.Timestamp()
	return types.TimeuuidValue(0, micros*10, withVariant(env.Random())), err
}

// RandomUUID returns a UUID of version 4.
func RandomUUID(w World) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, w.Random()&^0xF000|0x4000), withVariant(w.Random()))
}

func (c *Compiler) call(e *syntax.Call) (*Term, error) {
	name := strings.ReplaceAll(e.Name.Name, "_", "")
	g, isGenerator := generators[name]
	switch {
	case e.Name.Keyspace != "" && e.Name.Keyspace != "system":
		return nil, fault.Unsupported("user-defined functions")
	case e.ReadsCell():
		return c.cellFunction(e)
	case name == "token":
		return c.token(e)
	case name == "tojson", name == "fromjson":
		return nil, fault.Unsupported("JSON")
	case isGenerator && len(e.Args) == 0:
		return &Term{Type: g.result, eval: g.make}, nil
	case isGenerator:
		return nil, fault.Invalidf("%s takes no arguments", e.Name.Name)
	case conversions[name] == nil && accumulators[name] == nil:
		return nil, fault.Unsupported("a function named " + e.Name.Name)
	case len(e.Args) != 1:
		return nil, fault.Invalidf("%s takes one argument, not %d", e.Name.Name, len(e.Args))
	case accumulators[name] != nil:
		return c.aggregateCall(name, e)
	default:
		return c.convert(conversions[name], e)
	}
}

func argumentName(e *syntax.Call, i int) string {
	return fmt.Sprintf("arg%d(system.%s)", i, e.Name.Name)
}

// convert picks the overload for the argument's own type or else the only one that fits.
func (c *Compiler) convert(overloads []conversion, e *syntax.Call) (arg *Term, err error) {
	if len(overloads) > 1 && typed(e.Args[0]) {
		if arg, err = c.Term(e.Args[0], "", nil); err != nil {
			return nil, err
		}
	}
	literal, _ := e.Args[0].(*syntax.Literal)
	fitting := slices.DeleteFunc(slices.Clone(overloads), func(o conversion) bool {
		return arg != nil && !o.from.Accepts(arg.Type) || literal != nil && !o.from.Takes(literal.Kind)
	})
	if len(fitting) != 1 {
		var takes []string
		for _, o := range overloads {
			takes = append(takes, o.from.Name)
		}
		return nil, fault.Invalidf("%s takes a value whose type is plainly %s; if need be name it, as in (%s)?", e.Name.Name, strings.Join(takes, " or "), takes[0])
	}
	o := fitting[0]
	if arg == nil {
		if arg, err = c.Term(e.Args[0], argumentName(e, 0), o.from); err != nil {
			return nil, err
		}
	}
	return o.apply(arg)
}

func (o conversion) apply(arg *Term) (*Term, error) {
	return derive(o.to, []*Term{arg}, func(v [][]byte) ([]byte, error) {
		if v[0] == nil {
			return nil, nil
		}
		return o.convert(v[0])
	})
}

func (c *Compiler) token(e *syntax.Call) (_ *Term, err error) {
	key := c.Table.PartitionKey
	if len(e.Args) != len(key) {
		return nil, fault.Invalidf("token takes a value for each of the %d columns of the partition key, not %d", len(key), len(e.Args))
	}
	args := make([]*Term, len(key))
	for i, column := range key {
		if args[i], err = c.Term(e.Args[i], argumentName(e, i), column.Type); err != nil {
			return nil, err
		}
	}
	return derive(types.Bigint, args, func(values [][]byte) ([]byte, error) {
		if slices.ContainsFunc(values, func(v []byte) bool { return v == nil }) {
			return nil, nil
		}
		if len(values) == 1 && len(values[0]) == 0 { // clients start a scan with token('')
			return types.BigintValue(-1 << 63), nil
		}
		key, err := layout.PartitionKey(values)
		return types.BigintValue(int64(ring.Hash(key))), err
	})
}
