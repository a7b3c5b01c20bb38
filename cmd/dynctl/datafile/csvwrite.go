package datafile

import (
	"encoding/base64"
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// CSVWriter writes rows that ReadCSV gives back byte for byte, and in which a spreadsheet
// finds no formula.
type CSVWriter struct {
	csv   *csv.Writer
	names []string
	twins []string // the columns that have a base64 twin
}

// NewCSVWriter writes the header. The plain columns get no base64 twin: they must be
// optional, and hold only what the program itself formats, such as times.
func NewCSVWriter(w io.Writer, columns Columns, plain ...string) (*CSVWriter, error) {
	out := &CSVWriter{csv: csv.NewWriter(w), names: slices.Concat(columns.Required, columns.Optional)}
	header := slices.Clone(out.names)
	for _, name := range out.names {
		if !slices.Contains(plain, name) {
			out.twins = append(out.twins, name)
			header = append(header, name+base64Suffix)
		}
	}
	return out, out.csv.Write(header)
}

// Write adds a row.
func (w *CSVWriter) Write(row Row) error {
	cells := make([]string, len(w.names)+len(w.twins))
	for i, name := range w.names {
		if twin := slices.Index(w.twins, name); twin >= 0 && !fitsCell(row[name]) {
			cells[len(w.names)+twin] = escapeFormula(base64.StdEncoding.EncodeToString([]byte(row[name])))
		} else {
			cells[i] = escapeFormula(row[name])
		}
	}
	return w.csv.Write(cells)
}

// Flush writes what is buffered.
func (w *CSVWriter) Flush() error {
	w.csv.Flush()
	return w.csv.Error()
}

const formulaSigns = "=+-@＝＋－＠"

var number = regexp.MustCompile(`^-[0-9]+(\.[0-9]+)?$`)

// fitsCell reports whether text comes back unchanged from a plain cell, and is harmless there.
func fitsCell(text string) bool {
	if !utf8.ValidString(text) || text != "" && isBlank(text) {
		return false
	}
	// A spreadsheet that expects another separator starts cells where we start none.
	atStart := false
	for _, r := range text {
		switch {
		case r == ';' || r == '\t' || r == '\n':
			atStart = true
		case unicode.IsControl(r), atStart && strings.ContainsRune(formulaSigns, r):
			return false
		case r != ' ' && r != '"':
			atStart = false
		}
	}
	return true
}

// needsApostrophe also holds for a formula that has apostrophes already, which makes escaping reversible.
func needsApostrophe(text string) bool {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(strings.TrimLeft(text, "'"), unicode.IsSpace))
	return strings.ContainsRune(formulaSigns, first) && !number.MatchString(text)
}

func escapeFormula(text string) string {
	if needsApostrophe(text) {
		return "'" + text
	}
	return text
}

func unescapeFormula(cell string) string {
	if text, ok := strings.CutPrefix(cell, "'"); ok && needsApostrophe(text) {
		return text
	}
	return cell
}
