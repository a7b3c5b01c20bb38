package main

import (
	"errors"

	"github.com/spf13/cobra"
)

// newGroup returns a command that only holds others. Cobra's own would exit with 0 after a
// misspelt subcommand.
func newGroup(name, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name + " COMMAND",
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return errors.New("a command is missing") },
	}
	cmd.AddCommand(members...)
	return cmd
}
