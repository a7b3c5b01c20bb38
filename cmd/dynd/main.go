// Command dynd runs one node of a dynring cluster or, as "dynd dev", a whole cluster on this machine.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"dynring/cmd/internal/cli"
)

// misuseError is a fault in the command line or the settings, as opposed to a failure while running.
type misuseError struct{ error }

func main() {
	err := newCommand().ExecuteContext(untilSignal())
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "dynd:", err)
	if errors.As(err, new(misuseError)) {
		os.Exit(2)
	}
	os.Exit(1)
}

func newCommand() *cobra.Command {
	s := defaultSettings()
	root := &cobra.Command{
		Use:   "dynd",
		Short: "Run a node of a dynring cluster",
		Long: `Run a node of a dynring cluster.

Every flag is also a variable (--data-dir is DYNRING_DATA_DIR) and a key in the --config file.
A flag beats a variable, which beats the file. SIGTERM or Ctrl-C drains the node; a second
signal ends it at once.`,
		Example: `  dynd dev
  dynd --name a --listen 127.0.0.1 --data-dir a --join 127.0.0.1,127.0.0.2,127.0.0.3
  dynd --config /etc/dynring/dynd.yaml`,
		Args:          noArguments,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := s.load(); err != nil {
				return misuseError{err}
			}
			if err := checkNotDev(s.node.DataDir); err != nil {
				return misuseError{err}
			}
			return serve(cmd.Context(), s, cmd.ErrOrStderr())
		},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return misuseError{fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())}
	})
	root.AddCommand(newDevCommand(s), newRecoverCommand(s))
	for _, cmd := range append(root.Commands(), root) {
		cmd.Flags().AddFlagSet(s.flags)
	}
	cli.AddVersionAndCompletion(root)
	return root
}

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 && cmd.HasSubCommands() && cmd.Flags().NFlag() == 0 {
		return misuseError{fmt.Errorf("%w, and runs a node without any", cli.UnknownCommand(cmd, args[0]))}
	}
	if len(args) > 0 {
		return misuseError{fmt.Errorf("unexpected argument %q (a list takes commas and no spaces); see %s --help", args[0], cmd.CommandPath())}
	}
	return nil
}

// untilSignal returns a context that the first signal ends. The second ends the process.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		<-signals
		fmt.Fprintln(os.Stderr, "dynd: second signal, ending at once")
		os.Exit(1)
	}()
	return ctx
}
