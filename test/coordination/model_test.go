package coordination

import (
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"
)

type verb int

const (
	read    verb = iota // saw value
	write               // set value, if expect and owner hold where given
	inspect             // saw owner hold the lock
	acquire
	renew
	release
)

type verdict int

const (
	done verdict = iota
	refused
	unknown
)

// event is one request and its answer. Every value and every owner is used only once, so
// they stand for ETags, versions and leases too. Empty ones mean absent and free.
type event struct {
	verb    verb
	verdict verdict
	value   string
	expect  *string
	owner   string
	token   uint64
}

// state is a register and the lock that may guard it.
type state struct {
	value, holder string
	token         uint64 // the highest seen
}

var model = porcupine.Model{
	Init: func() any { return state{} },
	Step: func(before, input, _ any) (bool, any) {
		s, e := before.(state), input.(event)
		allowed, after := e.apply(s)
		if !allowed {
			return e.verdict != done, s
		}
		return e.verdict != refused && (e.verb != acquire || e.verdict == unknown || e.token > s.token), after
	},
}

func (e event) apply(s state) (allowed bool, after state) {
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

func TestTheModelRefusesWhatMustNotHappen(t *testing.T) {
	held := event{verb: acquire, owner: "x", token: 2}
	for name, events := range map[string][]event{
		"a stale read":       {{verb: write, value: "1"}, {verb: write, value: "2"}, {verb: read, value: "1"}},
		"a lost update":      {{verb: write, value: "1", expect: new("")}, {verb: write, value: "2", expect: new("")}},
		"two holders":        {held, {verb: acquire, owner: "y", token: 3}},
		"a token that falls": {held, {verb: release, owner: "x"}, {verb: acquire, owner: "y", token: 1}},
		"an unfenced write":  {held, {verb: release, owner: "x"}, {verb: write, value: "1", owner: "x"}},
		"a lease cut short":  {held, {verb: renew, owner: "x", verdict: refused}},
	} {
		var history []porcupine.Operation
		for i, e := range events {
			history = append(history, porcupine.Operation{Input: e, Call: int64(2 * i), Return: int64(2*i + 1)})
		}
		require.True(t, porcupine.CheckOperations(model, history[:len(history)-1]), name)
		require.False(t, porcupine.CheckOperations(model, history), name)
	}
}
