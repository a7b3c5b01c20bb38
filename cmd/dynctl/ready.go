package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"dynring/client"
	"dynring/wait"
)

func newReadyCommand(a *app) *cobra.Command {
	var patience time.Duration
	cmd := &cobra.Command{
		Use:   "ready",
		Short: "Succeed if a node of --addr is ready, or else say why none is",
		Long: `Succeed if a node of --addr is ready, or else say why none is.

It needs no login, so it can serve as a container's health check.`,
		Example: "  dynctl ready --addr db1 --wait 2m",
		Args:    cobra.ExactArgs(0),
		RunE: a.run(func(ctx context.Context, c *client.Client, _ []string) error {
			told := time.Now()
			for deadline := told.Add(patience); ; {
				err := c.Ready(ctx)
				if !client.Temporary(err) || tlsMistake(err) != "" || time.Now().After(deadline) || !wait.For(ctx, 100*time.Millisecond) {
					return err
				}
				if time.Since(told) > 10*time.Second {
					a.warn("still waiting: " + err.Error())
					told = time.Now()
				}
			}
		}),
	}
	cmd.Flags().Var(durationFlag(&patience), "wait", "keep asking for this long")
	return cmd
}
