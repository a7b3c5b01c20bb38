package expr

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"slices"
	"time"

	"gopkg.in/inf.v0"

	"dynring/api/cql/fault"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
)

const unbounded = 16

// width returns the bytes of a type of numbers, unbounded, or 0 for any other type.
func width(t *types.Type) int {
	switch t {
	case types.Tinyint:
		return 1
	case types.Smallint:
		return 2
	case types.Int, types.Float:
		return 4
	case types.Bigint, types.Double:
		return 8
	case types.Varint, types.Decimal:
		return unbounded
	}
	return 0
}

func isFloat(t *types.Type) bool      { return t == types.Float || t == types.Double }
func isFractional(t *types.Type) bool { return isFloat(t) || t == types.Decimal }
func isText(t *types.Type) bool       { return t == types.Text || t == types.Ascii }

// widest returns the type in which numbers of two types are combined.
func widest(a, b *types.Type) *types.Type {
	if width(b) > width(a) {
		a, b = b, a
	}
	if isFractional(a) || !isFractional(b) {
		return a
	}
	return map[int]*types.Type{4: types.Float, 8: types.Double, unbounded: types.Decimal}[width(a)]
}

// naturalType returns the type of a constant, and nil for anything else.
func naturalType(e syntax.Expr) *types.Type {
	if literal, ok := e.(*syntax.Literal); ok {
		return types.Natural(literal)
	}
	return nil
}

// operandType returns the type to ask of an operand, given that wanted of the result, if any.
func operandType(e syntax.Expr, want, other *types.Type) *types.Type {
	literal, isLiteral := e.(*syntax.Literal)
	switch {
	case typed(e):
		return nil
	case other == types.Timestamp, other == types.Date:
		return types.Duration
	case isLiteral && (want == nil || !want.Takes(literal.Kind)):
		return cmp.Or(naturalType(e), other)
	default:
		return cmp.Or(want, other)
	}
}

func (c *Compiler) arithmetic(e *syntax.Arithmetic, want *types.Type) (*Term, error) {
	if e.Left == nil {
		return c.negation(e, want)
	}
	left, err := c.Term(e.Left, "arg0("+string(e.Op)+")", operandType(e.Left, want, nil))
	if err != nil {
		return nil, err
	}
	right, err := c.Term(e.Right, "arg1("+string(e.Op)+")", operandType(e.Right, want, left.Type))
	if err != nil {
		return nil, err
	}
	a, b := left.Type, right.Type
	t, operate := a, (func(x, y []byte) ([]byte, error))(nil)
	switch {
	case width(a) > 0 && width(b) > 0:
		t = widest(a, b)
		operate = func(x, y []byte) ([]byte, error) {
			x, errX := convertNumber(a, t, x)
			y, errY := convertNumber(b, t, y)
			if err := cmp.Or(errX, errY); err != nil {
				return nil, err
			}
			return calculate(t, e.Op, x, y)
		}
	case (a == types.Timestamp || a == types.Date) && b == types.Duration && (e.Op == '+' || e.Op == '-'):
		operate = func(x, y []byte) ([]byte, error) { return shift(a, e.Op, x, y) }
	case isText(a) && isText(b) && e.Op == '+':
		if b == types.Text {
			t = b
		}
		operate = func(x, y []byte) ([]byte, error) { return append(slices.Clip(x), y...), nil }
	default:
		return nil, fault.Invalidf("there is no %s %c %s", a, e.Op, b)
	}
	return derive(t, []*Term{left, right}, func(v [][]byte) ([]byte, error) {
		if v[0] == nil || v[1] == nil || !isText(t) && (len(v[0]) == 0 || len(v[1]) == 0) {
			return nil, nil
		}
		value, err := operate(v[0], v[1])
		if err != nil {
			return nil, err
		}
		return t.Check(value)
	})
}

func (c *Compiler) negation(e *syntax.Arithmetic, want *types.Type) (*Term, error) {
	arg, err := c.Term(e.Right, "arg0(-)", operandType(e.Right, want, nil))
	if err != nil {
		return nil, err
	}
	t := arg.Type
	if width(t) == 0 {
		return nil, fault.Invalidf("a value of type %s cannot be negated", t)
	}
	return derive(t, []*Term{arg}, func(v [][]byte) ([]byte, error) {
		switch {
		case len(v[0]) == 0:
			return nil, nil
		case isFloat(t):
			return t.FromFloat64(-types.Float64(v[0])), nil
		case t == types.Decimal:
			return types.DecimalValue(new(inf.Dec).Neg(types.Dec(v[0]))), nil
		default:
			return fromBigInt(t, new(big.Int).Neg(types.BigInt(v[0]))), nil
		}
	})
}

var errDivision = errors.New("division by zero")

func calculate(t *types.Type, op byte, x, y []byte) ([]byte, error) {
	if t == types.Decimal {
		return calculateDecimal(op, types.Dec(x), types.Dec(y))
	}
	if isFloat(t) {
		a, b := types.Float64(x), types.Float64(y)
		switch op {
		case '+':
			a += b
		case '-':
			a -= b
		case '*':
			a *= b
		case '/':
			a /= b
		default:
			a = math.Mod(a, b)
		}
		return t.FromFloat64(a), nil
	}
	a, b := types.BigInt(x), types.BigInt(y)
	switch {
	case op == '+':
		a.Add(a, b)
	case op == '-':
		a.Sub(a, b)
	case op == '*':
		a.Mul(a, b)
	case b.Sign() == 0:
		return nil, errDivision
	case op == '/':
		a.Quo(a, b)
	default:
		a.Rem(a, b)
	}
	return fromBigInt(t, a), nil
}

// maxScale bounds the exponent of a decimal in a calculation, which writes out all its zeros.
const maxScale = 10000

func checkScales(numbers ...*inf.Dec) error {
	if slices.ContainsFunc(numbers, func(d *inf.Dec) bool { return d.Scale() > maxScale || d.Scale() < -maxScale }) {
		return fault.Invalidf("a decimal in a calculation must have an exponent from -%d to %d", maxScale, maxScale)
	}
	return nil
}

func calculateDecimal(op byte, a, b *inf.Dec) ([]byte, error) {
	switch err := checkScales(a, b); {
	case err != nil:
		return nil, err
	case op == '+':
		a.Add(a, b)
	case op == '-':
		a.Sub(a, b)
	case op == '*':
		a.Mul(a, b)
	case b.Sign() == 0:
		return nil, errDivision
	case op == '/':
		// At least 32 significant digits and 32 places, at most 1000 places, and no zeros at the end.
		scale := min(max(32-(magnitude(a)-magnitude(b)), a.Scale(), b.Scale(), 32), 1000)
		value, _ := types.Decimal.CutKey(types.Decimal.AppendKey(nil, types.DecimalValue(new(inf.Dec).QuoRound(a, b, scale, inf.RoundHalfUp))))
		return value, nil
	default:
		whole := new(inf.Dec).QuoRound(a, b, 0, inf.RoundDown)
		a.Sub(a, whole.Mul(whole, b))
	}
	return types.DecimalValue(a), nil
}

// magnitude returns the number of digits before the point, which may be negative.
func magnitude(d *inf.Dec) inf.Scale {
	return inf.Scale(len(new(big.Int).Abs(d.UnscaledBig()).String())) - d.Scale()
}

// fromBigInt returns a whole number in a type, wrapping round if it is too large.
func fromBigInt(t *types.Type, n *big.Int) []byte {
	value := types.VarintValue(n)
	if t == types.Varint {
		return value
	}
	return t.FromInt64(types.Int64(value))
}

// shift adds a duration to a date or a timestamp, or takes it away.
func shift(t *types.Type, op byte, moment, duration []byte) ([]byte, error) {
	span, err := types.ReadSpan(duration)
	if err != nil {
		return nil, err
	}
	if t == types.Date && span.Nanos != 0 {
		return nil, errors.New("a date can be moved only by whole days, weeks, months and years")
	}
	if op == '-' {
		span = types.Span{Months: -span.Months, Days: -span.Days, Nanos: -span.Nanos}
	}
	start := time.UnixMilli(t.Millis(moment)).UTC()
	end := start.AddDate(0, int(span.Months), 0)
	if end.Day() != start.Day() { // a month after 31 January is the last of February
		end = end.AddDate(0, 0, -end.Day())
	}
	millis := end.AddDate(0, 0, int(span.Days)).UnixMilli() + span.Nanos/1e6
	if t == types.Date {
		return types.DateValue(millis), nil
	}
	return types.BigintValue(millis), nil
}
