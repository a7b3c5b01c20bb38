package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/test/harness"
)

func TestCanStopAnswersWithItsExitStatus(t *testing.T) {
	c := harness.Start(t, harness.Options{})
	canStop := func(args ...string) harness.Output {
		return invoke(t, map[string]string{"DYNRING_ADDR": c.Nodes[0].Addr("http")}, "", append([]string{"node", "can-stop"}, args...)...)
	}
	require.Equal(t, exitNotFound, canStop("n9").Status)

	c.Nodes[2].Kill()
	refused := canStop("n2", "--wait", "300ms")
	require.Equal(t, exitFailed, refused.Status)
	require.Regexp(t, `^no: without n2,\n.* n3 is down`, refused.Stdout)
	require.Contains(t, canStop("n2", "--json").Stdout, `"safe":false`)
	require.Regexp(t, `\nhealth: \w+\n(- .*\n)*- n3 is down: start it`, c.Nodes[0].Ctl("status").Stdout)

	require.NoError(t, c.Nodes[2].Launch())
	allowed := canStop("n2", "--wait", harness.Patience.String())
	require.NoError(t, allowed.Err())
	require.Contains(t, allowed.Stdout, "yes: every quorum holds without n2")
}
