package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheCommandLineAnswersWithoutStartingANode(t *testing.T) {
	for line, answer := range map[string]string{
		"--version":                     "dynd version ",
		"__complete dev --no":           "--nodes",
		"__complete --data":             "--data-dir",
		"deev":                          `unknown command "deev"; dynd has completion, dev, recover`,
		"recover --lost b --data-dir .": "no node's data folder",
		"--join a b":                    "commas",
		"--listen localhost":            "--advertise",
		"--memory 1B dev":               "--memory must be",
		"--config /missing.yaml":        "/missing.yaml: no such file",
	} {
		var printed strings.Builder
		cmd := newCommand()
		cmd.SetOut(&printed)
		cmd.SetErr(&printed)
		cmd.SetArgs(strings.Fields(line))
		if err := cmd.ExecuteContext(t.Context()); err != nil {
			require.ErrorContains(t, err, answer, line)
		} else {
			require.Contains(t, printed.String(), answer, line)
		}
	}
}
