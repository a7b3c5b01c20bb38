package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"dynring/cmd/dynctl/datafile"
)

// print writes a result to stdout: as JSON with --json, else through text, where tabs make columns.
func (a *app) print(result any, text func(w io.Writer)) error {
	if a.json {
		return a.printJSON(result)
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	text(table)
	return table.Flush()
}

func (a *app) printJSON(result any) error { return datafile.WriteJSONLine(a.stdout, result) }

func (a *app) warn(message string) { fmt.Fprintln(a.stderr, "dynctl:", message) }

// printable quotes a name that could break a line of output or drive the terminal.
func printable(name string) string {
	if !utf8.ValidString(name) || strings.HasPrefix(name, `"`) || strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
