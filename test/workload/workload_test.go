package workload

import (
	"testing"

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
