package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dynring/api/wire"
	"dynring/client"
)

func newTableCommand(a *app) *cobra.Command {
	return newGroup("table", "Define, read and write sorted tables",
		newTableCreateCommand(a), newTableListCommand(a), newTableDescribeCommand(a), newTableAlterCommand(a),
		newTableTruncateCommand(a), newTableDropCommand(a), newTabletsCommand(a),
		newTablePutCommand(a), newTableGetCommand(a), newTableScanCommand(a), newTableDeleteCommand(a),
		newTableImportCommand(a), newTableExportCommand(a))
}

const familyHelp = `A FAMILY is NAME[,max_versions=N][,ttl=DURATION]. By default it keeps one version, for ever.`

// addSettingsFlags returns a function that gives what the flags and the families say.
func addSettingsFlags(cmd *cobra.Command) func(families []string) (wire.TableSettings, error) {
	var grace time.Duration
	n := cmd.Flags().Int("n", 0, "copies of each row; a new table's default is the cluster's")
	cmd.Flags().Var(durationFlag(&grace), "grace", "for how long a delete is sure to hide writes that arrive after it; a new table's default is 1h")
	return func(families []string) (wire.TableSettings, error) {
		s := wire.TableSettings{N: ifGiven(cmd, "n", *n), Grace: ifGiven(cmd, "grace", grace.String()), Families: map[string]wire.Family{}}
		for _, text := range families {
			name, family, err := parseFamily(text)
			if err != nil {
				return s, err
			}
			if _, twice := s.Families[name]; twice {
				return s, misuse("the family %s is given twice; join its settings with commas", printable(name))
			}
			s.Families[name] = family
		}
		return s, nil
	}
}

func parseFamily(text string) (name string, f wire.Family, err error) {
	parts := strings.Split(text, ",")
	for _, part := range parts[1:] {
		setting, value, _ := strings.Cut(strings.TrimSpace(part), "=")
		switch count, err := strconv.Atoi(value); {
		case setting == "ttl":
			f.TTL = &value
		case err == nil && (setting == "max_versions" || setting == "max-versions"):
			f.MaxVersions = &count
		default:
			return "", f, misuse("%q in %q is no setting; write NAME[,max_versions=N][,ttl=DURATION], with spaces between families", part, text)
		}
	}
	return parts[0], f, nil
}

// formatFamily is the reverse of parseFamily.
func formatFamily(name string, f wire.Family) string {
	if *f.MaxVersions != 1 {
		name += ",max_versions=" + strconv.Itoa(*f.MaxVersions)
	}
	if *f.TTL != wire.FormatTTL(wire.NoExpiry) {
		name += ",ttl=" + *f.TTL
	}
	return name
}

func familyNames(t wire.Table) []string { return slices.Sorted(maps.Keys(t.Families)) }

func newTableCreateCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create TABLE FAMILY...",
		Short:   "Create a table; one that exists just so is no error",
		Long:    "Create a table. One that exists just so is no error.\n\n" + familyHelp,
		Example: "  dynctl table create pages contents,max_versions=3 anchor\n  dynctl table create events log,ttl=30d --hashed",
		Args:    cobra.MinimumNArgs(2),
	}
	settingsOf := addSettingsFlags(cmd)
	hashed := cmd.Flags().Bool("hashed", false, "spread rows by the hash of their key, and give up scans by range")
	cmd.RunE = a.run(func(ctx context.Context, c *client.Client, args []string) error {
		settings, err := settingsOf(args[1:])
		if err != nil {
			return err
		}
		created, err := c.CreateTable(ctx, args[0], wire.TableDefinition{Ordered: new(!*hashed), TableSettings: settings})
		if err != nil {
			return err
		}
		if !created {
			a.warn("the table exists already, just so")
		}
		return a.describeTable(ctx, c, args[0])
	})
	return cmd
}

func newTableListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the tables, those of CQL too",
		Example: "  dynctl table list",
		Args:    cobra.ExactArgs(0),
		RunE: a.run(func(ctx context.Context, c *client.Client, _ []string) error {
			tables, err := c.Tables(ctx)
			if err != nil {
				return err
			}
			return a.print(wire.TableList{Tables: tables}, func(w io.Writer) {
				fmt.Fprintln(w, "TABLE\tKIND\tCOPIES\tFAMILIES")
				for _, t := range tables {
					families := []string{"-"}
					if !t.CQL {
						families = familyNames(t)
						for i, name := range families {
							families[i] = formatFamily(name, t.Families[name])
						}
					}
					fmt.Fprintf(w, "%s\t%s\t%d\t%s\n", t.Name, t.Kind(), *t.N, strings.Join(families, " "))
				}
			})
		}),
	}
}

func newTableDescribeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "describe TABLE",
		Short:   "Show a table's settings and families",
		Example: "  dynctl table describe pages",
		Args:    cobra.ExactArgs(1),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			return a.describeTable(ctx, c, args[0])
		}),
	}
}

func (a *app) describeTable(ctx context.Context, c *client.Client, name string) error {
	t, err := c.Table(ctx, name)
	if err != nil {
		return err
	}
	return a.printTable(t)
}

func (a *app) printTable(t wire.Table) error {
	return a.print(t, func(w io.Writer) {
		fmt.Fprintf(w, "table\t%s\nkind\t%s\nn\t%d\ngrace\t%s\n\n", t.Name, t.Kind(), *t.N, *t.Grace)
		if t.CQL {
			fmt.Fprintln(w, "COLUMN\tTYPE\tKIND")
			for _, c := range t.Columns {
				fmt.Fprintf(w, "%s\t%s\t%s\n", printable(c.Name), printable(c.Type), c.Kind)
			}
			return
		}
		fmt.Fprintln(w, "FAMILY\tMAX_VERSIONS\tTTL")
		for _, name := range familyNames(t) {
			fmt.Fprintf(w, "%s\t%d\t%s\n", name, *t.Families[name].MaxVersions, *t.Families[name].TTL)
		}
	})
}

func newTableAlterCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alter TABLE [FAMILY...]",
		Short: "Add, change or drop families, or change a table's settings",
		Long: `Add or change the families that are given, and keep all else. A new ttl holds for later
writes. It asks before it gives up cells, versions or copies.

` + familyHelp,
		Example: "  dynctl table alter pages language contents,max_versions=5\n  dynctl table alter pages --drop-family anchor\n  dynctl table alter pages --n 5",
		Args:    cobra.MinimumNArgs(1),
	}
	settingsOf := addSettingsFlags(cmd)
	drop := cmd.Flags().StringSlice("drop-family", nil, "drop this `FAMILY`, and its cells in every row")
	yes := cmd.Flags().Bool("yes", false, "do not ask")
	cmd.RunE = a.run(func(ctx context.Context, c *client.Client, args []string) error {
		settings, err := settingsOf(args[1:])
		if err != nil {
			return err
		}
		if len(settings.Families)+len(*drop) == 0 && settings.N == nil && settings.Grace == nil {
			return misuse("no change is given; see dynctl table alter --help")
		}
		t, err := c.Table(ctx, args[0])
		if err != nil {
			return err
		}
		change := wire.TableChange{TableSettings: settings, DropFamilies: *drop}
		if losses := lossesOf(t, change); len(losses) > 0 && !t.CQL {
			if err := a.confirm(ctx, fmt.Sprintf("Table %s will lose %s. Go on?", t.Name, strings.Join(losses, ", and ")), *yes); err != nil {
				return err
			}
		}
		if t, err = c.AlterTable(ctx, t.Name, change); err != nil {
			return err
		}
		return a.printTable(t)
	})
	return cmd
}

func lossesOf(t wire.Table, change wire.TableChange) (losses []string) {
	for _, name := range familyNames(t) {
		if slices.Contains(change.DropFamilies, name) {
			losses = append(losses, "every cell of the family "+name)
		} else if versions := change.Families[name].MaxVersions; versions != nil && *versions < *t.Families[name].MaxVersions {
			losses = append(losses, fmt.Sprintf("all but the newest %d of each column's versions in %s", *versions, name))
		}
	}
	if change.N != nil && *change.N < *t.N {
		losses = append(losses, fmt.Sprintf("%d of its %d copies", *t.N-*change.N, *t.N))
	}
	return losses
}

func newTableTruncateCommand(a *app) *cobra.Command {
	return a.removingRows(&cobra.Command{
		Use:     "truncate TABLE",
		Short:   "Delete all of a table's rows, and keep its definition",
		Example: "  dynctl table truncate scratch --yes",
	}, "Delete all rows of table %s, for good?", (*client.Client).TruncateTable)
}

func newTableDropCommand(a *app) *cobra.Command {
	return a.removingRows(&cobra.Command{
		Use:     "drop TABLE",
		Short:   "Delete a table and all its rows",
		Example: "  dynctl table drop scratch --yes",
	}, "Drop table %s and all its rows, for good?", (*client.Client).DropTable)
}

func (a *app) removingRows(cmd *cobra.Command, question string, remove func(*client.Client, context.Context, string) error) *cobra.Command {
	yes := cmd.Flags().Bool("yes", false, "do not ask")
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = a.run(func(ctx context.Context, c *client.Client, args []string) error {
		t, err := c.Table(ctx, args[0])
		if err == nil && !t.CQL { // which the node refuses
			err = a.confirm(ctx, fmt.Sprintf(question, t.Name), *yes)
		}
		if err != nil {
			return err
		}
		return remove(c, ctx, t.Name)
	})
	return cmd
}

func newTabletsCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "tablets TABLE",
		Short:   "Show an ordered table's ranges of rows, their sizes and their nodes",
		Example: "  dynctl table tablets pages",
		Args:    cobra.ExactArgs(1),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			tablets, err := c.Tablets(ctx, args[0])
			if err != nil {
				return err
			}
			list := wire.TabletList{Tablets: make([]wire.Tablet, len(tablets))}
			for i, t := range tablets {
				list.Tablets[i] = wire.Tablet{Start: wire.Start(wire.Encode(t.Start)), End: wire.End(wire.Encode(t.End)), Bytes: t.Bytes, Nodes: t.Nodes}
			}
			return a.print(list, func(w io.Writer) {
				fmt.Fprintln(w, "START\tEND\tSIZE\tNODES")
				for _, t := range tablets {
					fmt.Fprintf(w, "%.60q\t%.60q\t%s\t%s\n", t.Start, t.End, byteCount(t.Bytes), printable(strings.Join(t.Nodes, " ")))
				}
			})
		}),
	}
}
