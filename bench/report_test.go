package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCompareInterleavesRoundsAndHidesNoError(t *testing.T) {
	var order []string
	scripted := func(name string, runs ...figures) contender {
		return contender{name, func([]mix, ...string) ([]figures, error) {
			order = append(order, name)
			run := runs[0]
			runs = runs[1:]
			return []figures{run}, nil
		}}
	}
	b := &bench{rounds: 3, out: new(strings.Builder)}
	results, err := b.compare([]contender{
		scripted("a", figures{OpsPerSecond: 9}, figures{OpsPerSecond: 1, Errors: 4}, figures{OpsPerSecond: 2}),
		scripted("b", figures{P99: 3}, figures{P99: 5}, figures{P99: 100}),
	}, []mix{half})
	require.NoError(t, err)
	require.Equal(t, []string{"a", "b", "a", "b", "a", "b"}, order)
	require.Equal(t, figures{OpsPerSecond: 2, Errors: 4}, results["a"][half])
	require.Equal(t, figures{P99: 5}, results["b"][half])
}

func TestVerdictsFollowTheTarget(t *testing.T) {
	var out strings.Builder
	b := &bench{out: &out}
	b.atLeast("speed", 0.69, 0.7)
	b.atMost("errors", 0, 0)
	require.Regexp(t, `^speed +0.69 +at least 0.7 +MISSED\nerrors +0.00 +at most 0 +met\n$`, out.String())
}
