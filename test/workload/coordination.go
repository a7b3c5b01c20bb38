package workload

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"

	"dynring/client"
)

type verb string

const (
	read    verb = "read"    // saw value
	write   verb = "write"   // set value, if expect and owner hold where given
	inspect verb = "inspect" // saw owner hold the lock
	acquire verb = "acquire"
	renew   verb = "renew"
	release verb = "release"
)

// event is one request for coordination and its answer. Every value and every owner is used
// only once, so they stand for ETags, versions and leases too. Empty ones mean absent and free.
type event struct {
	verb    verb
	outcome outcome
	value   string
	expect  *string
	owner   string
	token   uint64
	at      time.Time
}

// guarded is a register and the lock that may guard it.
type guarded struct {
	value, holder string
	token         uint64 // the highest seen
}

var guardedRegister = porcupine.Model{
	Init: func() any { return guarded{} },
	Step: func(before, input, _ any) (bool, any) {
		s, e := before.(guarded), input.(event)
		allowed, after := e.apply(s)
		if !allowed {
			return e.outcome != done, s
		}
		return e.outcome != denied && (e.verb != acquire || e.outcome == unknown || e.token > s.token), after
	},
}

func (e event) apply(s guarded) (allowed bool, after guarded) {
	switch after = s; e.verb {
	case read:
		return s.value == e.value, s
	case write:
		after.value = e.value
		return (e.expect == nil || *e.expect == s.value) && (e.owner == "" || e.owner == s.holder), after
	case acquire:
		after.holder, after.token = e.owner, max(s.token, e.token)
		return s.holder == "", after
	case release:
		after.holder = ""
	}
	return s.holder == e.owner, after
}

// chronicle keeps a history of events for each key, which must be linearizable.
type chronicle struct {
	journal
	steps     atomic.Int64
	histories map[string][]porcupine.Operation
}

// next returns the key of a new step, and a word that no other step has.
func (c *chronicle) next(prefix string) (key, unique string) {
	step := c.steps.Add(1)
	return fmt.Sprint(prefix, step/stepsPerKey), fmt.Sprint(step)
}

// request records what send says of itself and what became of it, and reports success.
func (c *chronicle) request(key string, send func() (event, error)) bool {
	call, at := c.tick(), time.Now()
	e, err := send()
	if e.verb == release && errors.Is(err, client.ErrNotFound) {
		err = client.ErrConflict
	}
	e.outcome, e.at = c.judgeCondition(err), at
	switch {
	case e.outcome == refused, e.outcome == unknown && (e.verb == read || e.verb == inspect):
	case e.outcome == unknown && e.verb == acquire:
		// A node that is unsure whether it took the lock tries to give it back.
		c.add(key, call, e)
		e.verb = release
		fallthrough
	default:
		c.add(key, call, e)
	}
	return e.outcome == done
}

func (c *chronicle) add(key string, call int64, e event) {
	returned := c.tick()
	if e.outcome == unknown {
		returned = math.MaxInt64
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.histories == nil {
		c.histories = map[string][]porcupine.Operation{}
	}
	c.histories[key] = append(c.histories[key], porcupine.Operation{Input: e, Call: call, Return: returned})
}

// check has look read each key once more, and judges its history.
func (c *chronicle) check(look func(key string) bool) error {
	for _, key := range slices.Sorted(maps.Keys(c.histories)) {
		if !look(key) {
			c.violated("%s cannot be read at the end", key)
		}
		if history := c.histories[key]; !porcupine.CheckOperations(guardedRegister, history) {
			c.violated("%s is not linearizable:\n%s", key, describeEvents(history))
		}
	}
	return c.verdict()
}

func describeEvents(history []porcupine.Operation) string {
	var b strings.Builder
	for _, operation := range history {
		e := operation.Input.(event)
		fmt.Fprintf(&b, "  %s [%d, %d] %s value %q, owner %q, token %d", clock(e.at), operation.Call, operation.Return, e.verb, e.value, e.owner, e.token)
		if e.expect != nil {
			fmt.Fprintf(&b, ", if %q", *e.expect)
		}
		fmt.Fprintf(&b, ": %s\n", e.outcome)
	}
	return b.String()
}
