package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/test/harness"
)

func TestAnAdditionSurvivesARemovalThatDidNotSeeIt(t *testing.T) {
	left, right := newCart(), newCart()
	left.add("milk")
	right.merge(left)
	left.remove("milk")
	right.add("milk")
	left.merge(right)
	right.merge(left)
	require.Equal(t, left, right)
	require.Equal(t, map[string]int{"milk": 1}, left.quantities())
}

// The two sides never run at the same time, so neither hears of the other's writes.
func TestBothSidesOfAPartitionMerge(t *testing.T) {
	c := harness.Start(t, harness.Options{Patient: true})
	lone, pair := c.Nodes[0], c.Nodes[1:]
	shop := func(n *harness.Node, args ...string) string {
		var out strings.Builder
		require.NoError(t, run(t.Context(), n.Addr("http"), "alice", args, &out))
		return out.String()
	}
	readAll := func() int {
		reply, err := lone.Request(http.MethodGet, "/v1/kv/carts/alice?r=all", "")
		require.NoError(t, err)
		return reply.Status
	}
	shop(lone, "add", "milk")
	shop(lone, "add", "eggs")
	shop(lone, "add", "salt")
	require.Equal(t, http.StatusOK, readAll()) // now every node holds the cart

	for _, n := range pair {
		require.NoError(t, n.Stop())
		require.NoError(t, lone.AwaitUp(n, false))
	}
	shop(lone, "remove", "milk")
	require.Equal(t, "(some nodes are out of reach, so this may not be all)\n1 bread\n1 eggs\n1 salt\n", shop(lone, "add", "bread"))

	require.NoError(t, lone.Stop())
	require.NoError(t, pair[0].Launch())
	require.NoError(t, pair[1].Start())
	require.NoError(t, pair[0].AwaitReady())
	shop(pair[0], "remove", "eggs")
	require.Equal(t, "1 milk\n1 salt\n1 tea\n", shop(pair[1], "add", "tea"))

	require.NoError(t, lone.Start())
	require.NoError(t, c.AwaitSettled())
	require.Equal(t, http.StatusMultipleChoices, readAll())
	require.Equal(t, "(merged from 2 siblings)\n1 bread\n1 salt\n2 tea\n", shop(lone, "add", "tea"))
	require.Equal(t, http.StatusOK, readAll())
}
