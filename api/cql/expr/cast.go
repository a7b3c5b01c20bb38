package expr

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/inf.v0"

	"dynring/api/cql/fault"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
)

func (c *Compiler) cast(e *syntax.Cast) (*Term, error) {
	to, err := c.Keyspace.Resolve(e.Type)
	if err != nil {
		return nil, err
	}
	arg, err := c.Term(e.Expr, "", naturalType(e.Expr))
	if err != nil || arg.Type == to {
		return arg, err
	}
	from := arg.Type
	times := slices.Concat(conversions["todate"], conversions["totimestamp"], conversions["tounixtimestamp"])
	if i := slices.IndexFunc(times, func(o conversion) bool { return o.from == from && o.to == to }); i >= 0 {
		return times[i].apply(arg)
	}
	var convert func([]byte) ([]byte, error)
	switch {
	case from == types.Ascii && to == types.Text:
		return conversion{from, to, to.Check}.apply(arg)
	case width(from) > 0 && width(to) > 0:
		convert = func(value []byte) ([]byte, error) { return convertNumber(from, to, value) }
	case isText(to) && len(from.Elems) == 0 && from != types.Text && from != types.Blob && from != types.Duration:
		convert = func(value []byte) ([]byte, error) { return []byte(format(from, value)), nil }
	default:
		return nil, fault.Invalidf("%s cannot be cast to %s", from, to)
	}
	return derive(to, []*Term{arg}, func(v [][]byte) ([]byte, error) {
		if len(v[0]) == 0 {
			return nil, nil
		}
		return convert(v[0])
	})
}

// convertNumber converts as Java does: a fraction is cut off, a float that is too large
// becomes the largest int or bigint, and a whole number that is too large wraps round.
func convertNumber(from, to *types.Type, value []byte) ([]byte, error) {
	switch {
	case from == to:
		return value, nil
	case isFloat(from) && isFloat(to):
		return to.FromFloat64(types.Float64(value)), nil
	case isFloat(to), to == types.Decimal:
		return to.Parse(&syntax.Literal{Kind: syntax.Float, Text: format(from, value)})
	case isFloat(from):
		n := saturate(types.Float64(value), 8*max(min(width(to), 8), 4))
		return fromBigInt(to, types.BigInt(types.BigintValue(n))), nil
	case from == types.Decimal:
		d := types.Dec(value)
		if err := checkScales(d); err != nil {
			return nil, err
		}
		return fromBigInt(to, new(inf.Dec).Round(d, 0, inf.RoundDown).UnscaledBig()), nil
	default:
		return fromBigInt(to, types.BigInt(value)), nil
	}
}

func saturate(f float64, bits int) int64 {
	switch limit := math.Ldexp(1, bits-1); {
	case math.IsNaN(f):
		return 0
	case f >= limit:
		return math.MaxInt64 >> (64 - bits)
	case f <= -limit:
		return math.MinInt64 >> (64 - bits)
	default:
		return int64(f)
	}
}

// format spells a value that is not empty as Cassandra's cast to text does.
func format(t *types.Type, value []byte) string {
	switch t {
	case types.Float, types.Double:
		return formatFloat(types.Float64(value), 8*width(t))
	case types.Decimal:
		return formatDecimal(types.Dec(value))
	case types.Boolean:
		return strconv.FormatBool(value[0] != 0)
	case types.UUID, types.Timeuuid:
		return fmt.Sprintf("%x-%x-%x-%x-%x", value[:4], value[4:6], value[6:8], value[8:10], value[10:])
	case types.Inet:
		address, _ := netip.AddrFromSlice(value)
		groups := strings.Split(address.Unmap().StringExpanded(), ":")
		for i := 0; len(groups) > 1 && i < len(groups); i++ {
			groups[i] = strings.TrimLeft(groups[i][:3], "0") + groups[i][3:]
		}
		return strings.Join(groups, ":")
	case types.Date:
		return time.UnixMilli(t.Millis(value)).UTC().Format(time.DateOnly)
	case types.Timestamp:
		return time.UnixMilli(t.Millis(value)).UTC().Format("2006-01-02T15:04:05.000Z")
	case types.Time:
		return time.Unix(0, types.Int64(value)).UTC().Format("15:04:05.000000000")
	default:
		return types.BigInt(value).String()
	}
}

func formatFloat(f float64, bits int) string {
	withPoint := func(digits string) string {
		if strings.Contains(digits, ".") {
			return digits
		}
		return digits + ".0"
	}
	switch size := math.Abs(f); {
	case math.IsNaN(f), math.IsInf(f, 0):
		return strings.NewReplacer("+", "", "Inf", "Infinity").Replace(fmt.Sprint(f))
	case f == 0, 1e-3 <= size && size < 1e7:
		return withPoint(strconv.FormatFloat(f, 'f', -1, bits))
	default:
		digits, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, bits), "e")
		power, _ := strconv.Atoi(exponent)
		return withPoint(digits) + "E" + strconv.Itoa(power)
	}
}

func formatDecimal(d *inf.Dec) string {
	digits := len(strings.TrimPrefix(d.UnscaledBig().String(), "-"))
	exponent := digits - 1 - int(d.Scale())
	if d.Scale() >= 0 && exponent >= -6 {
		return d.String()
	}
	return fmt.Sprintf("%sE%+d", inf.NewDecBig(d.UnscaledBig(), inf.Scale(digits-1)), exponent)
}
