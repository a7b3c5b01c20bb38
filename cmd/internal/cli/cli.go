// Package cli holds what the command lines of dynd and dynctl have in common.
package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// release is set by the linker, in deploy/release.sh and deploy/Dockerfile.
var release string

// version names the release or, failing that, the commit that Go has noted.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "devel"
}

// AddVersionAndCompletion gives a program --version and the command "completion".
// Call it once the program has its other commands and its output.
func AddVersionAndCompletion(root *cobra.Command) {
	root.Version = fmt.Sprintf("%s (%s, %s/%s)", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	root.Flags().Bool("version", false, "print the version") // cobra's own would take -v, which people type for "verbose"
	root.AddCommand(&cobra.Command{
		Use: "version", Hidden: true, // as some programs spell it
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintln(cmd.OutOrStdout(), root.Name(), "version", root.Version)
		},
	})
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // just added
	completion.Short = "Print the script that completes commands and flags in a shell"
	completion.Example = "  " + root.Name() + " completion bash --help"
	RequireSubcommand(completion)
}

// RequireSubcommand makes a command that only holds others fail without one of them.
// Cobra would print its help and exit with 0.
func RequireSubcommand(group *cobra.Command) {
	group.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("a command is missing; %s has %s", cmd.CommandPath(), subcommands(cmd))
		}
		return UnknownCommand(cmd, args[0])
	}
	group.Run = func(*cobra.Command, []string) {} // cobra checks the arguments only of a command that can run
}

// UnknownCommand is the error for a word that names none of the commands under parent.
func UnknownCommand(parent *cobra.Command, word string) error {
	return fmt.Errorf("unknown command %q; %s has %s", word, parent.CommandPath(), subcommands(parent))
}

func subcommands(parent *cobra.Command) string {
	var names []string
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() {
			names = append(names, cmd.Name())
		}
	}
	return strings.Join(names, ", ")
}
