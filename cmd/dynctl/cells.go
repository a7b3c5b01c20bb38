package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dynring/api/wire"
	"dynring/client"
	"dynring/cmd/dynctl/datafile"
	"dynring/cmd/dynctl/tablefile"
)

const cellsHelp = `Cells are printed one a line, as row, column, timestamp and value; with --json, as import reads them.
A TIME is microseconds since 1970, or such as 2030-01-31T12:00:00Z.`

func addTimestampFlag(flags *pflag.FlagSet, target **int64, name, usage string) {
	parse := func(text string) (*int64, error) {
		micros, err := wire.ParseTimestamp(text)
		return &micros, err
	}
	flags.Var(parsedFlag[*int64]{target, "TIME", parse, func(t *int64) string { return strconv.FormatInt(*t, 10) }}, name, usage)
}

func addColumnRangeFlags(flags *pflag.FlagSet, start, end *string) {
	flags.Var(textFlag(start, "QUALIFIER"), "column-start", "only a family's columns from this one on")
	flags.Var(textFlag(end, "QUALIFIER"), "column-end", "only a family's columns before this one")
}

func addRowFlags(flags *pflag.FlagSet, o *client.RowOptions) {
	parse := func(text string) (int, error) {
		if count, err := strconv.Atoi(text); err == nil && count > 0 {
			return count, nil
		}
		if text != "all" {
			return 0, errors.New("give a number above 0, or all")
		}
		return client.AllVersions, nil
	}
	format := func(count int) string {
		return strings.Replace(strconv.Itoa(count), strconv.Itoa(client.AllVersions), "all", 1)
	}
	flags.Var(parsedFlag[int]{&o.Versions, "N", parse, format}, "versions", "so many versions of each column, or all")
	addColumnRangeFlags(flags, &o.ColumnStart, &o.ColumnEnd)
	addTimestampFlag(flags, &o.At, "at", "only cells at or before this time")
	addTimestampFlag(flags, &o.Since, "since", "only cells at or after this time")
	addReadQuorumFlag(flags, &o.R)
}

func addScanFlags(flags *pflag.FlagSet, o *client.ScanOptions) {
	flags.StringVar(&o.Prefix, "prefix", "", "only rows whose keys start with this `TEXT`")
	flags.StringVar(&o.Start, "start", "", "only rows from this `KEY` on")
	flags.StringVar(&o.End, "end", "", "only rows before this `KEY`")
	flags.StringArrayVar(&o.Columns, "column", nil, "only this `COLUMN` or family; may be repeated")
	addRowFlags(flags, &o.RowOptions)
}

func newTablePutCommand(a *app) *cobra.Command {
	var options client.PutCellOptions
	cmd := &cobra.Command{
		Use:     "put TABLE ROW FAMILY:QUALIFIER [VALUE]",
		Short:   "Write a cell, from the command line or from stdin",
		Example: "  dynctl table put pages com.example/ contents: < index.html\n  dynctl table put pages com.example/ anchor:org.example/ 'An example'",
		Args:    cobra.RangeArgs(3, 4),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			if !strings.Contains(args[2], ":") { // said before stdin is waited for
				return misuse("the column %q has no colon; write FAMILY:QUALIFIER, where the qualifier may be empty", args[2])
			}
			value, err := a.readValue(ctx, args[3:], wire.MaxValueSize)
			if err != nil {
				return err
			}
			timestamp, err := c.PutCell(ctx, args[0], args[1], args[2], value, options)
			if err != nil {
				return err
			}
			return a.print(wire.Timestamp{Timestamp: timestamp}, func(io.Writer) {})
		}),
	}
	addWriteQuorumFlag(cmd.Flags(), &options.W)
	addTimestampFlag(cmd.Flags(), &options.Timestamp, "timestamp", "the cell's time; by default the server's")
	cmd.Flags().Var(ttlFlag(&options.TTL), "ttl", "expire after this long, or none; by default as the family says")
	return cmd
}

func newTableGetCommand(a *app) *cobra.Command {
	var options client.RowOptions
	cmd := &cobra.Command{
		Use:   "get TABLE ROW [COLUMN...]",
		Short: "Print a cell's value, or a row's cells",
		Long: `Print a row's cells, or those of some columns or families. Of one FAMILY:QUALIFIER, without
--versions, print only the value. If there is nothing, exit with 3.

` + cellsHelp,
		Example: "  dynctl table get pages com.example/ contents: > index.html\n  dynctl table get pages com.example/ anchor\n  dynctl table get pages com.example/ --versions all",
		Args:    cobra.MinimumNArgs(2),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			options.Columns = args[2:]
			if len(args) == 3 && strings.Contains(args[2], ":") && options.Versions == 0 && !a.json {
				cells, err := c.ReadRow(ctx, args[0], args[1], options)
				if err != nil {
					return err
				}
				return a.printValue(cells[0].Value)
			}
			rows, err := a.printCells(0, func(cursor string) (client.RowPage, error) {
				options.Cursor = cursor
				return c.ReadRowPage(ctx, args[0], args[1], options)
			})
			if err == nil && rows == 0 {
				return exitError{exitNotFound, errors.New("the row has no such cells")}
			}
			return err
		}),
	}
	addRowFlags(cmd.Flags(), &options)
	return cmd
}

func newTableScanCommand(a *app) *cobra.Command {
	var options client.ScanOptions
	var limit uint
	cmd := &cobra.Command{
		Use:     "scan TABLE",
		Short:   "Print the cells of a range of rows",
		Long:    "Print the cells of a range of rows.\n\n" + cellsHelp,
		Example: "  dynctl table scan pages --prefix com.example --column anchor\n  dynctl table scan events --reverse --limit 10 --json",
		Args:    cobra.ExactArgs(1),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			if limit > 0 { // One row more shows that the last is whole.
				options.Limit = int(min(limit, 999) + 1)
			}
			_, err := a.printCells(limit, func(cursor string) (client.RowPage, error) {
				options.Cursor = cursor
				return c.ScanPage(ctx, args[0], options)
			})
			return err
		}),
	}
	addScanFlags(cmd.Flags(), &options)
	cmd.Flags().BoolVar(&options.Reverse, "reverse", false, "from the last row to the first")
	cmd.Flags().UintVar(&limit, "limit", 0, "stop after `N` rows")
	return cmd
}

// printCells prints pages as they come, up to a limit of rows unless that is zero.
func (a *app) printCells(limit uint, fetch func(cursor string) (client.RowPage, error)) (rows uint, err error) {
	var out interface {
		io.Writer
		Flush() error
	} = bufio.NewWriter(a.stdout)
	width := -1
	if isTerminal(a.stdout) && !a.json {
		out, width = tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0), 60
	}
	for cursor, last := "", ""; ; {
		page, err := fetch(cursor)
		if err != nil {
			return rows, err
		}
		for _, row := range page.Rows {
			if row.Key != last {
				if rows == limit && limit > 0 {
					return rows, out.Flush()
				}
				rows, last = rows+1, row.Key
			}
			for _, cell := range row.Cells {
				a.printCell(out, row.Key, cell, width)
			}
		}
		if cursor, err = page.Cursor, out.Flush(); cursor == "" || err != nil {
			return rows, err
		}
	}
}

// printCell cuts the value to a width, unless that is negative. Errors show when out is flushed.
func (a *app) printCell(out io.Writer, row string, cell client.Cell, width int) {
	if a.json {
		_ = datafile.WriteJSONLine(out, tablefile.LineOf(row, cell))
		return
	}
	value := printable(string(cell.Value))
	if width >= 0 && len(value) > 2*width {
		value = fmt.Sprintf("%.*s... (%s)", width, value, byteCount(int64(len(cell.Value))))
	}
	fmt.Fprintf(out, "%s\t%s\t%s\t%s\n", printable(row), printable(cell.Column), tablefile.FormatTimestamp(cell.Timestamp), value)
}

func newTableDeleteCommand(a *app) *cobra.Command {
	var options client.ChangeOptions
	var start, end string
	cmd := &cobra.Command{
		Use:   "delete TABLE ROW [COLUMN...]",
		Short: "Delete a row, or some of its columns or families",
		Long:  "Delete a row, or some of its columns or families, with all their versions. What is missing is no error.",
		Example: `  dynctl table delete pages com.example/
  dynctl table delete pages com.example/ anchor:org.example/
  dynctl table delete pages com.example/ anchor --column-start a --column-end n`,
		Args: cobra.MinimumNArgs(2),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			change := client.Change{Row: args[1], DeleteRow: len(args) == 2}
			if change.DeleteRow && start+end != "" {
				return misuse("--column-start and --column-end need a family after the row")
			}
			for _, column := range args[2:] {
				change.Delete = append(change.Delete, client.Delete{Column: column, Start: start, End: end})
			}
			return c.ChangeRow(ctx, args[0], change, options)
		}),
	}
	addColumnRangeFlags(cmd.Flags(), &start, &end)
	addWriteQuorumFlag(cmd.Flags(), &options.W)
	addTimestampFlag(cmd.Flags(), &options.Timestamp, "timestamp", "only the versions at or before this time")
	return cmd
}
