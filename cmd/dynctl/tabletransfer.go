package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"dynring/client"
	"dynring/cmd/dynctl/bulk"
	"dynring/cmd/dynctl/tablefile"
)

func newTableImportCommand(a *app) *cobra.Command {
	var options tablefile.ImportOptions
	cmd := &cobra.Command{
		Use:   "import TABLE FILE",
		Short: "Load a .csv or .jsonl file into a table",
		Long: `Load a .csv or .jsonl file into a table that exists. All of it is checked before anything is
written, and an import that stops is safe to run again. The file has either

  one cell a line   row, column and value, and perhaps timestamp and expires, as export writes them
  one row a line    as a spreadsheet has: --key names the column of row keys, and each other name
                    is FAMILY:QUALIFIER, or a qualifier in --family or in the table's only family

A cell with a timestamp stays hidden if its column was deleted at a later time.`,
		Example: `  dynctl table import pages pages.jsonl
  dynctl table import people staff.csv --key Email --family info
  dynctl table import people staff.csv --key email --columns info:name,job:title --ignore-other-columns`,
		Args: cobra.ExactArgs(2),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			if options.Key == "" && options.Columns != nil {
				return misuse("--columns is for a file with one row a line; name the column of its row keys with --key")
			}
			return a.transferCells("imported", func(progress bulk.Progress) (tablefile.Summary, error) {
				options.Progress = progress
				return tablefile.Import(ctx, c, args[0], args[1], options)
			})
		}),
	}
	flags := cmd.Flags()
	flags.Var(textFlag(&options.Key, "NAME"), "key", "the file has one row a line, and its key in this column")
	flags.Var(textFlag(&options.Family, "FAMILY"), "family", "the family of the columns that name none")
	flags.StringSliceVar(&options.Columns, "columns", nil, "with --key, the `COLUMNS` to store, which the file may name in any letter case")
	flags.BoolVar(&options.IgnoreOtherColumns, "ignore-other-columns", false, "leave out the columns that are not expected, and do not refuse the file")
	flags.BoolVar(&options.KeepLast, "keep-last", false, "if the file has a cell or, with --key, a row twice, take the last and do not refuse it")
	flags.Var(ttlFlag(&options.TTL), "ttl", "expiry of the cells that have none of their own; by default as the family says")
	addTimestampFlag(flags, &options.Timestamp, "timestamp", "time of the cells that have none of their own; by default the server's")
	addWriteQuorumFlag(flags, &options.W)
	addRetryFlag(cmd, &options.RetryFor)
	return cmd
}

func newTableExportCommand(a *app) *cobra.Command {
	var options tablefile.ExportOptions
	cmd := &cobra.Command{
		Use:     "export TABLE FILE",
		Short:   "Save a table's cells as a .csv or .jsonl file",
		Long:    "Save a table's cells, one a line with their versions, timestamps and expiry, in a form that import reads back.",
		Example: "  dynctl table export pages pages.jsonl\n  dynctl table export pages links.csv --prefix com.example --column anchor",
		Args:    cobra.ExactArgs(2),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			return a.transferCells("exported", func(progress bulk.Progress) (tablefile.Summary, error) {
				options.Progress = progress
				return tablefile.Export(ctx, c, args[0], args[1], options)
			})
		}),
	}
	options.Versions = client.AllVersions
	addScanFlags(cmd.Flags(), &options.ScanOptions)
	addRetryFlag(cmd, &options.RetryFor)
	cmd.Flags().BoolVar(&options.Overwrite, "overwrite", false, "replace the file")
	return cmd
}

func (a *app) transferCells(verb string, move func(bulk.Progress) (tablefile.Summary, error)) error {
	start, progress := time.Now(), a.newProgress()
	summary, err := move(progress)
	progress.End()
	if err != nil {
		return err
	}
	return a.print(summary, func(w io.Writer) {
		fmt.Fprintf(w, "%s %s (%s) in %v\n", verb, english.Plural(summary.Cells, "cell", ""), byteCount(summary.Bytes), time.Since(start).Round(time.Millisecond))
	})
}
