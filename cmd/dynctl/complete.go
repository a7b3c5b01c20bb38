package main

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dynring/client"
)

// completionLimit is how long a press of Tab may wait for the cluster.
const completionLimit = 2 * time.Second

// plainName is what any shell can be offered: the names are other users' text.
var plainName = regexp.MustCompile(`^\w[\w.@+-]*$`)

// completeArguments has a shell complete the arguments of all commands, going by their usage lines.
func (a *app) completeArguments(cmd *cobra.Command) {
	for _, member := range cmd.Commands() {
		a.completeArguments(member)
	}
	if cmd.HasSubCommands() {
		return
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, before []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		words := strings.Fields(cmd.Use)
		kind := strings.Trim(words[min(1+len(before), len(words)-1)], "[].")
		group := cmd.Parent().Name()
		if kind == "FILE" || kind == "DIR" || kind == "PATH" && group != "config" || cmd.Name() == "lock" && len(before) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		if len(before) == 0 {
			// Without a cluster or a login there is nothing to offer, and no place to say so.
			_ = a.run(func(ctx context.Context, c *client.Client, _ []string) (err error) {
				ctx, cancel := context.WithTimeout(ctx, completionLimit)
				defer cancel()
				names, err = namesOf(ctx, c, group, kind)
				return err
			})(cmd, nil)
		}
		unfit := func(name string) bool { return !strings.HasPrefix(name, typed) || !plainName.MatchString(name) }
		return slices.DeleteFunc(names, unfit), cobra.ShellCompDirectiveNoFileComp
	}
}

func namesOf(ctx context.Context, c *client.Client, group, kind string) (names []string, err error) {
	switch {
	case kind == "BUCKET":
		return c.Buckets(ctx)
	case kind == "TABLE":
		tables, err := c.Tables(ctx)
		for _, table := range tables {
			names = append(names, table.Name)
		}
		return names, err
	case kind == "NAME" && group == "node":
		cluster, err := c.Status(ctx)
		for _, node := range cluster.Nodes {
			names = append(names, node.Name)
		}
		return names, err
	}
	return nil, nil
}
