package expr

import (
	"bytes"
	"math"
	"math/big"

	"gopkg.in/inf.v0"

	"dynring/api/cql/fault"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
)

// Aggregate is a call of count, min, max, sum or avg.
type Aggregate struct {
	Arg *Term
	New func() Accumulator // for each group of rows
}

// Accumulator folds values, none of which is null.
type Accumulator interface {
	Add(value []byte) error
	Result() []byte
}

// accumulators make one for values of a type, or return nil if it does not suit.
var accumulators = map[string]func(*types.Type) Accumulator{
	"count": func(*types.Type) Accumulator { return new(counter) },
	"min":   func(t *types.Type) Accumulator { return &extreme{t: t, sign: -1} },
	"max":   func(t *types.Type) Accumulator { return &extreme{t: t, sign: 1} },
	"sum":   func(t *types.Type) Accumulator { return newTotal(t, false) },
	"avg":   func(t *types.Type) Accumulator { return newTotal(t, true) },
}

func (c *Compiler) aggregateCall(name string, e *syntax.Call) (*Term, error) {
	before := len(c.Aggregates)
	arg, err := c.Term(e.Args[0], argumentName(e, 0), naturalType(e.Args[0]))
	if err != nil {
		return nil, err
	}
	if len(c.Aggregates) > before {
		return nil, fault.Invalidf("the argument of %s cannot hold another aggregate", name)
	}
	return c.aggregate(name, arg)
}

func (c *Compiler) aggregate(name string, arg *Term) (*Term, error) {
	accumulator, i, t := accumulators[name], len(c.Aggregates), arg.Type
	if accumulator(t) == nil {
		return nil, fault.Invalidf("%s takes numbers, not values of type %s", name, t)
	}
	c.Aggregates = append(c.Aggregates, Aggregate{arg, func() Accumulator { return accumulator(arg.Type) }})
	if name == "count" {
		t = types.Bigint
	}
	return &Term{Type: t, eval: func(env *Env) ([]byte, error) { return env.Aggregated[i], nil }}, nil
}

type counter int64

func (n *counter) Add([]byte) error { *n++; return nil }
func (n *counter) Result() []byte   { return types.BigintValue(int64(*n)) }

type extreme struct {
	t    *types.Type
	sign int
	best []byte
}

func (x *extreme) Add(value []byte) error {
	if x.best == nil || x.t.Compare(value, x.best) == x.sign {
		x.best = bytes.Clone(value) // or it would keep its whole page in memory
	}
	return nil
}

func (x *extreme) Result() []byte { return x.best }

// total sums or averages, in the type of its values.
type total struct {
	t       *types.Type
	average bool
	count   int64

	integer          big.Int
	decimal          *inf.Dec // the sum, or the average so far
	sum, lost, plain float64  // Kahan's sum and its correction; the plain sum, which keeps infinities
}

func newTotal(t *types.Type, average bool) Accumulator {
	if width(t) == 0 {
		return nil
	}
	return &total{t: t, average: average, decimal: new(inf.Dec)}
}

func (s *total) Add(value []byte) error {
	if len(value) == 0 {
		return nil
	}
	s.count++
	switch s.t {
	case types.Float, types.Double:
		f := types.Float64(value)
		step := f - s.lost
		sum := s.sum + step
		s.sum, s.lost, s.plain = sum, sum-s.sum-step, s.plain+f
	case types.Decimal:
		step := types.Dec(value)
		if err := checkScales(step); err != nil {
			return err
		}
		if s.average { // rounding at each step, as Cassandra does
			step.Sub(step, s.decimal)
			step = new(inf.Dec).QuoRound(step, inf.NewDec(s.count, 0), step.Scale(), inf.RoundHalfEven)
		}
		s.decimal.Add(s.decimal, step)
	default:
		s.integer.Add(&s.integer, types.BigInt(value))
	}
	return nil
}

func (s *total) Result() []byte {
	divisor := int64(1)
	if s.average {
		divisor = max(s.count, 1)
	}
	switch s.t {
	case types.Float, types.Double:
		sum := s.sum + s.lost
		if math.IsNaN(sum) && math.IsInf(s.plain, 0) {
			sum = s.plain
		}
		return s.t.FromFloat64(sum / float64(divisor))
	case types.Decimal:
		return types.DecimalValue(s.decimal)
	default:
		return fromBigInt(s.t, new(big.Int).Quo(&s.integer, big.NewInt(divisor)))
	}
}
