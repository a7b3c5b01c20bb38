package main

import (
	"context"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"dynring/api/wire"
	"dynring/client"
)

func newConfigCommand(a *app) *cobra.Command {
	return newGroup("config", "Read, write and watch configuration",
		newConfigGetCommand(a), newConfigSetCommand(a), newConfigDeleteCommand(a), newConfigListCommand(a), newConfigWatchCommand(a))
}

func newConfigGetCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "get PATH",
		Short:   "Print an entry's value, and with --json its ETag; a missing one exits with 3",
		Example: "  dynctl config get app/limit",
		Args:    cobra.ExactArgs(1),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			entry, err := c.GetConfig(ctx, args[0])
			if err != nil {
				return fmt.Errorf("%s: %w", printable(args[0]), err)
			}
			if a.json {
				return a.printJSON(wireEntry(entry))
			}
			return a.printValue(entry.Value)
		}),
	}
}

// configConditions are the flags that set and delete share.
type configConditions struct{ client.Conditions }

func (when *configConditions) addFlags(cmd *cobra.Command) {
	cmd.Long = cmd.Short + `. Under "dynctl lock", or whenever DYNRING_LEASE is set, it fails once that lock is lost.`
	cmd.Flags().Var(textFlag(&when.IfMatch, "ETAG"), "if-match", "only if the entry still has this ETag")
}

// resolve restores the quotes of an ETag, which a shell takes away.
func (when *configConditions) resolve(a *app) client.Conditions {
	if when.IfMatch != "" && when.IfMatch != "*" {
		when.IfMatch = `"` + strings.Trim(when.IfMatch, `"`) + `"`
	}
	when.Lease = a.getenv(leaseVariable)
	return when.Conditions
}

func newConfigSetCommand(a *app) *cobra.Command {
	var when configConditions
	cmd := &cobra.Command{
		Use:     "set PATH [VALUE]",
		Short:   "Store an entry, from the command line or from stdin",
		Example: "  dynctl config set app/limit 100\n  dynctl config set app/routes --if-match 1798887600000000 < routes.json",
		Args:    cobra.RangeArgs(1, 2),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			value, err := a.readValue(ctx, args[1:], wire.MaxConfigValueSize)
			if err != nil {
				return err
			}
			etag, err := c.SetConfig(ctx, args[0], value, when.resolve(a))
			if err != nil {
				return err
			}
			return a.print(wire.ConfigEntry{Path: args[0], ETag: etag}, func(io.Writer) {})
		}),
	}
	when.addFlags(cmd)
	cmd.Flags().BoolVar(&when.IfAbsent, "if-absent", false, "only if there is no such entry")
	cmd.MarkFlagsMutuallyExclusive("if-match", "if-absent")
	return cmd
}

func newConfigDeleteCommand(a *app) *cobra.Command {
	var when configConditions
	cmd := &cobra.Command{
		Use:     "delete PATH",
		Short:   "Delete an entry, and none below it; one that is missing is no error",
		Example: "  dynctl config delete app/limit",
		Args:    cobra.ExactArgs(1),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			return c.DeleteConfig(ctx, args[0], when.resolve(a))
		}),
	}
	when.addFlags(cmd)
	return cmd
}

func newConfigListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list [PREFIX]",
		Short:   "List the entries' paths, and with --json their values and ETags",
		Example: "  dynctl config list app/",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			listing, err := c.ListConfig(ctx, optional(args))
			if err != nil {
				return err
			}
			page := wire.ConfigPage{Entries: make([]wire.ConfigEntry, len(listing.Entries))}
			for i, entry := range listing.Entries {
				page.Entries[i] = wireEntry(entry)
			}
			return a.print(page, func(w io.Writer) {
				for _, entry := range listing.Entries {
					fmt.Fprintln(w, printable(entry.Path))
				}
			})
		}),
	}
}

func newConfigWatchCommand(a *app) *cobra.Command {
	var prefix bool
	cmd := &cobra.Command{
		Use:   "watch PATH",
		Short: "Print an entry, and then each change, until interrupted",
		Long: `Print an entry, and then each change, until interrupted. A line is "set PATH VALUE" or "deleted PATH";
with --json, an entry that is gone has no value. Changes in quick succession may show as one.`,
		Example: "  dynctl config watch app/limit\n  dynctl config watch --prefix app/ --json",
		Args:    cobra.ExactArgs(1),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			if prefix {
				return printChanges(a, c.WatchConfigList(ctx, args[0]), func(l client.Listing) []client.Entry { return l.Entries })
			}
			return printChanges(a, c.WatchConfig(ctx, args[0]), func(e client.Entry) []client.Entry {
				if !e.Exists {
					return nil
				}
				return []client.Entry{e}
			})
		}),
	}
	cmd.Flags().BoolVar(&prefix, "prefix", false, "watch every entry whose path starts with PATH")
	return cmd
}

// printChanges rides out the cluster's troubles, once it has seen the cluster at all.
func printChanges[State any](a *app, states iter.Seq2[State, error], entriesOf func(State) []client.Entry) error {
	var before []client.Entry
	var connected, warned bool
	for state, err := range states {
		if err != nil && (!connected || !client.Temporary(err)) {
			return err
		}
		if err != nil {
			if !warned {
				a.warn(err.Error() + "; still watching")
			}
			warned = true
			continue
		}
		now := entriesOf(state)
		for _, entry := range changesBetween(before, now) {
			if err := a.printChange(entry); err != nil {
				return err
			}
		}
		before, connected, warned = now, true, false
	}
	return nil
}

func changesBetween(before, now []client.Entry) (changes []client.Entry) {
	etags := map[string]string{}
	for _, entry := range before {
		etags[entry.Path] = entry.ETag
	}
	for _, entry := range now {
		if etags[entry.Path] != entry.ETag {
			changes = append(changes, entry)
		}
		delete(etags, entry.Path)
	}
	for _, entry := range before {
		if _, gone := etags[entry.Path]; gone {
			changes = append(changes, client.Entry{Path: entry.Path})
		}
	}
	return changes
}

func (a *app) printChange(entry client.Entry) error {
	return a.print(wireEntry(entry), func(w io.Writer) {
		if entry.Exists {
			fmt.Fprintln(w, "set", printable(entry.Path), printable(string(entry.Value)))
		} else {
			fmt.Fprintln(w, "deleted", printable(entry.Path))
		}
	})
}

func wireEntry(entry client.Entry) wire.ConfigEntry {
	shown := wire.ConfigEntry{Path: entry.Path, ETag: entry.ETag}
	if entry.Exists {
		shown.Value = wire.NewValue(entry.Value)
	}
	return shown
}
