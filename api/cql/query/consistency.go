package query

import (
	"context"
	"errors"
	"fmt"

	"dynring/api/cql/fault"
	"dynring/quorum"
	"dynring/table"
)

// Consistency is the protocol's consistency level.
type Consistency uint16

// The levels. A cluster is one datacenter, so the local ones equal the others.
const (
	Any Consistency = iota
	One
	Two
	Three
	Quorum
	All
	LocalQuorum
	EachQuorum
	Serial
	LocalSerial
	LocalOne
)

// The protocol's types of write.
const (
	simpleWrite   = "SIMPLE"
	loggedWrite   = "BATCH"
	unloggedWrite = "UNLOGGED_BATCH"
	batchLogWrite = "BATCH_LOG"
)

// required returns how many of n replicas must answer. There are no conditional writes for
// a SERIAL read to wait for, so that is a quorum.
func (c Consistency) required(n int) int {
	switch c {
	case Any, One, LocalOne:
		return 1
	case Two, Three:
		return int(c)
	case All:
		return n
	default:
		return n/2 + 1
	}
}

// level returns the engine's level for a table. The engine keeps no more copies than there are
// nodes, and shrinks its quorums to match. CQL goes by the configured factor regardless.
func (e *Engine) level(c Consistency, t *table.Table) (quorum.Level, error) {
	required, copies := c.required(t.N), min(t.N, e.cfg.Members())
	switch {
	case c > LocalOne:
		return 0, fault.Errorf(fault.Protocol, "unknown consistency level %d", c)
	case required > copies:
		return 0, &fault.Error{Code: fault.Unavailable, Consistency: uint16(c), Required: required, Have: copies, Message: fmt.Sprintf(
			"the consistency level needs %d replicas, and table %s can have only %d: its replication factor is %d, and the cluster's size is %d",
			required, t.Name, copies, t.N, e.cfg.Members())}
	case c == All:
		return quorum.All, nil
	case c <= Three || c == LocalOne || copies < t.N:
		return quorum.Level(required), nil
	default:
		return quorum.Majority, nil
	}
}

func (e *Engine) readLevel(c Consistency, t *table.Table) (quorum.Level, error) {
	if c == Any {
		return 0, fault.Invalidf("the consistency level ANY is only for writes that read nothing")
	}
	return e.level(c, t)
}

// readFault gives a read's error its code. required is the number of replicas that it needed.
func readFault(err error, c Consistency, required int) error {
	return translate(err, fault.Error{Consistency: uint16(c), Required: required}, fault.ReadTimeout, fault.ReadFailure)
}

func writeFault(err error, c Consistency, required int, writeType string) error {
	return translate(err, fault.Error{Consistency: uint16(c), Required: required, WriteType: writeType}, fault.WriteTimeout, fault.WriteFailure)
}

func translate(err error, template fault.Error, timeout, failure fault.Code) error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known
	}
	f := template
	f.Message = err.Error()
	shortfall, counted := errors.AsType[*quorum.ShortfallError](err)
	if counted {
		f.Required, f.Have = shortfall.Needed, shortfall.Have
	}
	switch {
	case errors.Is(err, quorum.ErrUnknownOutcome), errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled),
		counted && shortfall.TimedOut:
		f.Code = timeout
	case errors.Is(err, quorum.ErrUnavailable):
		f.Code = fault.Unavailable
	case errors.Is(err, quorum.ErrOverloaded):
		f.Code = fault.Overloaded
	case errors.Is(err, quorum.ErrDiskFull):
		f.Code, f.Failures = failure, 1
	case errors.Is(err, quorum.ErrInvalid), errors.Is(err, table.ErrTooLarge), errors.Is(err, table.ErrNoTable):
		f.Code = fault.Invalid
	default:
		f.Code = fault.Server
	}
	return &f
}
