package workload

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"
)

func TestRegisterCheckerTellsGoodHistoriesFromBad(t *testing.T) {
	set := func(value string, o outcome) access { return access{write: true, value: value, outcome: o} }
	get := func(value string) access { return access{value: value} }
	for name, c := range map[string]struct {
		inTurn []access
		good   bool
	}{
		"plain":                 {[]access{get(""), set("a", done), get("a"), set("", done), get("")}, true},
		"failed read":           {[]access{set("a", done), {outcome: refused}}, true},
		"unknown, never":        {[]access{set("a", done), set("b", unknown), get("a")}, true},
		"unknown, late":         {[]access{set("a", unknown), set("b", done), get("b"), get("a")}, true},
		"unknown delete, late":  {[]access{set("", unknown), set("b", done), get("")}, true},
		"unknown, twice":        {[]access{set("a", unknown), get("a"), set("b", done), get("a")}, false},
		"lost write":            {[]access{set("a", done), get("")}, false},
		"stale read":            {[]access{set("a", done), set("b", done), get("a")}, false},
		"read goes back":        {[]access{set("a", done), set("b", unknown), get("b"), get("a")}, false},
		"deleted value is back": {[]access{set("a", done), set("", done), get("a")}, false},
		"refused write shows":   {[]access{set("a", refused), get("a")}, false},
		"siblings":              {[]access{set("a", unknown), set("b", unknown), get("a+b")}, false},
	} {
		for i := range c.inTurn {
			c.inTurn[i].start, c.inTurn[i].end = int64(2*i), int64(2*i+1)
		}
		require.Equal(t, c.good, linearizable(c.inTurn), name)
	}
}

func TestSetCheckerMissesNoLostOrRefusedElement(t *testing.T) {
	for _, c := range []struct {
		outcome       outcome
		present, good bool
	}{{done, true, true}, {done, false, false}, {refused, true, false}, {refused, false, true}, {unknown, true, true}, {unknown, false, true}} {
		s := Set{additions: []addition{{"k", "e", c.outcome, 1}}}
		s.compare("k", map[string]bool{"e": c.present}, 2)
		require.Equal(t, c.good, len(s.violations) == 0, c)
	}
}

func TestCoordinationModelRefusesWhatMustNotHappen(t *testing.T) {
	held := event{verb: acquire, owner: "x", token: 2}
	for name, events := range map[string][]event{
		"a stale read":       {{verb: write, value: "1"}, {verb: write, value: "2"}, {verb: read, value: "1"}},
		"a lost update":      {{verb: write, value: "1", expect: new("")}, {verb: write, value: "2", expect: new("")}},
		"two holders":        {held, {verb: acquire, owner: "y", token: 3}},
		"a token that falls": {held, {verb: release, owner: "x"}, {verb: acquire, owner: "y", token: 1}},
		"an unfenced write":  {held, {verb: release, owner: "x"}, {verb: write, value: "1", owner: "x"}},
		"a lease cut short":  {held, {verb: renew, owner: "x", outcome: denied}},
	} {
		var history []porcupine.Operation
		for i, e := range events {
			history = append(history, porcupine.Operation{Input: e, Call: int64(2 * i), Return: int64(2*i + 1)})
		}
		require.True(t, porcupine.CheckOperations(guardedRegister, history[:len(history)-1]), name)
		require.False(t, porcupine.CheckOperations(guardedRegister, history), name)
	}
}

func TestLockCheckerWantsTurnsInTheOrderOfTheirTokens(t *testing.T) {
	holds := func(token uint64, granted, held int64) turn {
		return turn{"lock", token, time.Unix(granted, 0), time.Unix(held, 0)}
	}
	for name, c := range map[string]struct {
		turns []turn
		good  bool
	}{
		"in turn":                   {[]turn{holds(2, 3, 4), holds(1, 1, 2)}, true},
		"lapsed before it was told": {[]turn{holds(1, 9, 1), holds(2, 3, 4)}, true},
		"two holders":               {[]turn{holds(1, 1, 4), holds(2, 3, 5)}, false},
		"two, with one between":     {[]turn{holds(1, 1, 4), holds(2, 9, 0), holds(3, 3, 5)}, false},
		"a token that falls":        {[]turn{holds(2, 1, 2), holds(1, 3, 4)}, false},
		"a token twice":             {[]turn{holds(1, 1, 2), holds(1, 3, 4)}, false},
	} {
		require.Equal(t, c.good, (&Locks{turns: c.turns}).Check(t.Context(), nil) == nil, name)
	}
}

func TestRowCheckerWantsEachCellAsNewAsWhatWasKnown(t *testing.T) {
	type change struct {
		deletes bool
		outcome outcome
	}
	const absent = -1
	set, maybeSet := change{false, done}, change{false, unknown}
	for name, c := range map[string]struct {
		changes []change // by timestamp
		reads   []int    // the change that each shows
		good    bool
	}{
		"newest":                {[]change{set, set}, []int{1}, true},
		"unknown, late":         {[]change{set, maybeSet}, []int{0, 1}, true},
		"unknown delete":        {[]change{set, {true, unknown}}, []int{0, absent}, true},
		"stale":                 {[]change{set, set}, []int{0}, false},
		"lost":                  {[]change{{true, done}, set}, []int{absent}, false},
		"goes back":             {[]change{set, maybeSet}, []int{1, 0}, false},
		"deleted value is back": {[]change{set, {true, unknown}}, []int{absent, 0}, false},
		"refused value shows":   {[]change{{false, refused}}, []int{0}, false},
		"refused delete shows":  {[]change{set, {true, refused}}, []int{absent}, false},
	} {
		r, at := &Rows{}, cell{"row", Columns[0]}
		var planned []*edit
		for i, change := range c.changes {
			e := r.plan(at.row, change.deletes, rand.New(rand.NewPCG(0, 0)))
			e.Columns, planned = Columns, append(planned, e)
			require.Equal(t, e, r.edits[at.row][i])
			r.settle(e, change.outcome)
		}
		good := true
		for _, shown := range c.reads {
			value := ""
			if shown != absent {
				value = planned[shown].Value
			}
			good = good && r.explain(at, value, r.floors[at])
		}
		require.Equal(t, c.good, good, name)
	}
}
