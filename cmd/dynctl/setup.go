package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"dynring/cmd/dynctl/setup"
)

func newSetupCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "setup DIR HOST[=ALIAS...]...",
		Short: "Write the secret, password, certificates and settings for a list of hosts",
		Long: `Write the secret, password, certificates and settings for a list of hosts.

DIR gets what the cluster shares, and DIR/nodes/HOST the files to copy to that host. A HOST is
the name or IP address at which nodes and clients reach it. Each ALIAS is one more name or
address for its certificate; they are kept until others are given.

Run it again to add hosts, to renew certificates, or to pass on a changed secret or password.
It never replaces a file in DIR itself, a host's dynd.yaml, or a certificate of another
authority. It talks to no node.`,
		Example: "  dynctl setup cluster db1.example.com db2.example.com db3.example.com\n  dynctl setup cluster db1=10.0.0.1 db2=10.0.1.1 db3=10.0.2.1 --zones a,b,c",
		Args:    cobra.MinimumNArgs(2),
	}
	var o setup.Options
	flags := cmd.Flags()
	zones := flags.StringSlice("zones", nil, "the `ZONE,...` of each host, in their order")
	flags.StringVar(&o.ConfigDir, "config-dir", "/etc/dynring", "the `FOLDER` to which each host's files will be copied")
	flags.StringVar(&o.DataDir, "data-dir", "/var/lib/dynring", "the `FOLDER` for each host's data")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		a.started, o.Dir = true, args[0]
		if _, err := os.Stat(o.Dir); err != nil && setup.LooksLikeHost(o.Dir) {
			return misuse("the folder to write comes first, as in dynctl setup cluster HOST...; if %[1]s is that folder, write ./%[1]s", o.Dir)
		}
		if o.Hosts, err = setup.ParseHosts(args[1:], *zones); err != nil {
			return misuse("%w", err)
		}
		result, err := setup.Write(o)
		if err != nil {
			return err
		}
		switch {
		case len(result.Join) == 1 && result.Join[0] == o.Hosts[0].Name:
			a.warn(`to found a cluster of this node alone, start it once with --new-cluster, or "new-cluster: true" in its dynd.yaml`)
		case len(result.Join) == 2 && slices.Contains(result.Join, o.Hosts[0].Name):
			a.warn("a cluster of two nodes takes no write while either is down; three survive the loss of one")
		}
		return a.print(result, func(w io.Writer) {
			for _, node := range result.Nodes {
				fmt.Fprintf(w, "copy %s\tto %s:%s\n", printable(node.Folder), node.Host, printable(o.ConfigDir))
			}
			fmt.Fprintf(w, "The new certificates expire on %s. Clients need %s; keep the rest of %s private.\n",
				result.Expires.Format("2006-01-02"), printable(filepath.Join(o.Dir, setup.CAFile)), printable(o.Dir))
		})
	}
	return cmd
}
