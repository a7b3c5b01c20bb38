// Command dynctl reads, writes and inspects a dynring cluster over HTTP.
//
// To add a command, write a file with its constructor and name that in commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"dynring/client"
	"dynring/cmd/internal/cli"
)

var commands = []func(*app) *cobra.Command{
	newStatusCommand,
	newReadyCommand,
	newRingCommand,
	newLocateCommand,
	newRepairCommand,
	newPutCommand,
	newGetCommand,
	newDeleteCommand,
	newListCommand,
	newImportCommand,
	newExportCommand,
	newBackupCommand,
	newRestoreCommand,
	newLockCommand,
	newWatchdogCommand,
	newLocksCommand,
	newConfigCommand,
	newBucketCommand,
	newTableCommand,
	newNodeCommand,
	newUserCommand,
	newSetupCommand,
	newBenchCommand,
}

// The exit statuses.
const (
	exitFailed   = 1
	exitMisuse   = 2
	exitNotFound = 3
	exitSiblings = 4
	exitUnknown  = 5
)

// exitError sets the exit status. Without a cause, nothing is printed.
type exitError struct {
	status int
	cause  error
}

func (e exitError) Error() string { return fmt.Sprint(e.cause) }
func (e exitError) Unwrap() error { return e.cause }

func misuse(format string, args ...any) error {
	return exitError{exitMisuse, fmt.Errorf(format, args...)}
}

// app is what every command is handed.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
	connection     connection
	json           bool
	started        bool // cobra has accepted the command line
}

func main() {
	// The first signal lets a command stop in good order; the second ends the process.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv}
	os.Exit(a.main(ctx, os.Args[1:]))
}

func (a *app) main(ctx context.Context, args []string) int {
	root := a.newRootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !a.started {
		fmt.Fprintf(a.stderr, "dynctl: %v%s\nusage: %s\nsee %s --help\n", err, usageAdvice(err), cmd.UseLine(), cmd.CommandPath())
		return exitMisuse
	}
	exit, ok := errors.AsType[exitError](err)
	if !ok {
		exit = exitError{statusOf(err), err}
	}
	if exit.cause != nil {
		fmt.Fprintln(a.stderr, "dynctl:", err)
	}
	if advice := wayOut(err); advice != "" && ctx.Err() == nil {
		fmt.Fprintln(a.stderr, advice)
	}
	return exit.status
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, client.ErrUnknownOutcome):
		return exitUnknown
	case errors.Is(err, client.ErrNotFound):
		return exitNotFound
	case errors.Is(err, client.ErrInvalid):
		return exitMisuse
	}
	return exitFailed
}

func (a *app) newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "dynctl",
		Short: "Read, write and inspect a dynring cluster",
		Long: `Read, write and inspect a dynring cluster.

The connection flags are also variables: DYNRING_ADDR, DYNRING_USER, DYNRING_PASSWORD_FILE
(or DYNRING_PASSWORD), DYNRING_CA and DYNRING_TIMEOUT. A flag beats its variable.

Exit status: 0 done, 1 failed, 2 misuse, 3 not found, 4 siblings, 5 outcome unknown.`,
		Example: `  dynctl status
  dynctl put users alice '{"age": 30}'
  dynctl --addr db1,db2,db3 --password-file password --ca ca.pem get users alice`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	a.connection.addFlags(root.PersistentFlags())
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print results as JSON")
	for _, newCommand := range commands {
		root.AddCommand(newCommand(a))
	}
	a.completeArguments(root)
	cli.AddVersionAndCompletion(root)
	return root
}

// run makes a command's RunE out of a function that needs a client.
func (a *app) run(do func(ctx context.Context, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a.started = true
		config, err := a.connection.resolve(cmd.Flags(), a.getenv)
		if err != nil {
			return misuse("%w", err)
		}
		c, err := client.New(config)
		if err != nil {
			return misuse("%w", err)
		}
		defer c.Close()
		return do(cmd.Context(), c, args)
	}
}
