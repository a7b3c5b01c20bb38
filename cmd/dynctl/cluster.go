package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"dynring/client"
	"dynring/status"
)

func newStatusCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show the nodes, what is wrong and what to do",
		Example: "  dynctl status\n  dynctl status --json | jq .settled",
		Args:    cobra.ExactArgs(0),
		RunE: a.run(func(ctx context.Context, c *client.Client, _ []string) error {
			cluster, err := c.Status(ctx)
			if err != nil {
				return err
			}
			return a.print(cluster, func(w io.Writer) { printStatus(w, cluster) })
		}),
	}
}

func printStatus(w io.Writer, cluster status.Cluster) {
	switch {
	case cluster.ClusterID == "":
		fmt.Fprintln(w, "the cluster is still forming")
	case cluster.Settled:
		fmt.Fprintf(w, "cluster %s, epoch %d, settled\n", cluster.ClusterID, cluster.Epoch)
	default:
		fmt.Fprintf(w, "cluster %s, epoch %d, not settled\n", cluster.ClusterID, cluster.Epoch)
	}
	if len(cluster.Nodes) > 0 {
		fmt.Fprintln(w, "\nNAME\tADDRESS\tZONE\tSTATE\tUP\tOWNS\tROLE\tHINTS\tUSED\tFREE\tVERIFIED")
	}
	for _, n := range cluster.Nodes {
		up, report := "DOWN", "-\t-\t-\t-"
		if n.Up {
			up, report = "up", fmt.Sprintf("%d\t%s\t%s\t%s", n.Hints, byteCount(n.DiskUsed), byteCount(n.DiskFree), describeRepair(n.Repair))
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%.1f%%\t%s\t%s\n", printable(n.Name), cmp.Or(n.Address, "-"),
			cmp.Or(printable(n.Zone), "-"), n.State, up, 100*n.Ownership, cmp.Or(n.Role, "-"), report)
	}
	printTablesAtAGlance(w, cluster.Tables)
	if move := cluster.Move; move != nil {
		fmt.Fprintf(w, "\ndata is moving, %.0f%% done\n", 100*move.Progress)
		for _, reason := range move.WaitsFor {
			fmt.Fprintln(w, " ", printable(reason))
		}
	}
	fmt.Fprintln(w, "\nhealth:", cluster.Health)
	for _, line := range cluster.Advice {
		fmt.Fprintln(w, "-", printable(line))
	}
}

func printTablesAtAGlance(w io.Writer, tables []status.Table) {
	const most = 10
	if len(tables) > 0 {
		fmt.Fprintln(w, "\nTABLE\tKIND\tCOPIES")
	}
	for _, t := range tables[:min(most, len(tables))] {
		fmt.Fprintf(w, "%s\t%s\t%d\n", t.Name, t.Kind, t.N)
	}
	if len(tables) > most {
		fmt.Fprintf(w, "and %d more; see dynctl table list\n", len(tables)-most)
	}
}

func byteCount(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

func newRingCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "ring",
		Short:   "Show which nodes own each range of tokens",
		Example: "  dynctl ring",
		Args:    cobra.ExactArgs(0),
		RunE: a.run(func(ctx context.Context, c *client.Client, _ []string) error {
			ring, err := c.Ring(ctx)
			if err != nil {
				return err
			}
			return a.print(ring, func(w io.Writer) {
				fmt.Fprintf(w, "epoch %d, %d copies of each key, %d ranges\n\nAFTER\tUP TO\tOWNERS\n", ring.Epoch, ring.N, len(ring.Ranges))
				for _, r := range ring.Ranges {
					fmt.Fprintf(w, "%d\t%d\t%s\n", r.Start, r.End, printable(strings.Join(r.Nodes, " ")))
				}
			})
		}),
	}
}

func newLocateCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "locate BUCKET KEY",
		Short:   "Show a key's owners and what each holds",
		Example: "  dynctl locate users alice",
		Args:    cobra.ExactArgs(2),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			location, err := c.Locate(ctx, args[0], args[1])
			if err != nil {
				return err
			}
			return a.print(location, func(w io.Writer) {
				fmt.Fprintf(w, "token %d\n\nNODE\tHOLDS\tVALUES\tBYTES\tDIGEST\n", location.Token)
				for _, r := range location.Replicas {
					fmt.Fprintf(w, "%s\t%s\t%d\t%d\t%s\n", printable(r.Node), r.Holds, r.Values, r.Bytes, cmp.Or(r.Digest, r.Error, "-"))
				}
			})
		}),
	}
}
