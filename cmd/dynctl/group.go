package main

import (
	"github.com/spf13/cobra"

	"dynring/cmd/internal/cli"
)

// newGroup returns a command that only holds others.
func newGroup(name, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name + " COMMAND", Short: short}
	cmd.AddCommand(members...)
	cli.RequireSubcommand(cmd)
	return cmd
}
