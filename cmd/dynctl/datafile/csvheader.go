package datafile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
)

const (
	base64Suffix = "_base64"
	headLines    = 50 // the header must be among them
)

// Columns names what a CSV file may hold. Every column may also, or instead, come as NAME_base64.
type Columns struct {
	Required, Optional []string
	IgnoreOthers       bool // otherwise a file with any other column is refused
	sheet              bool // the header names other columns too
}

// ErrNoHeader says that a file does not have the required columns.
var ErrNoHeader = errors.New("no line names the columns")

// header says how a file is laid out.
type header struct {
	line, offset int // where it starts
	separator    rune
	padded       bool           // a space follows each separator
	cells        []string       // as written
	index        map[string]int // by the column's proper name
	// escaped says that formulas are disarmed. Only CSVWriter does that, and it writes a
	// base64 twin of every column; in any other file an apostrophe is data.
	escaped bool
}

// findHeader looks for the first line that, with one of the usual separators, names the
// required columns. What lies above it is a title.
func findHeader(head []byte, columns Columns) (header, error) {
	line, offset := 1, 0
	for text := range bytes.Lines(head) {
		for _, separator := range ",;\t|" {
			r := csv.NewReader(bytes.NewReader(text))
			r.Comma, r.TrimLeadingSpace = separator, separator != '\t'
			cells, err := r.Read()
			if err == nil && columns.namedBy(cells) {
				h := header{line: line, offset: offset, separator: separator, cells: cells}
				h.padded = separator != '\t' && bytes.Contains(text, []byte{byte(separator), ' '})
				return h, h.indexColumns(columns)
			}
		}
		if line, offset = line+1, offset+len(text); line > headLines {
			break
		}
	}
	if bytes.Contains(head, []byte{0}) {
		return header{}, errors.New("this is not UTF-8 text; save it as CSV in UTF-8")
	}
	return header{}, fmt.Errorf("%w %s; the rows need such a header above them", ErrNoHeader, english.WordSeries(columns.Required, "and"))
}

func (c Columns) namedBy(cells []string) bool {
	if c.sheet && len(slices.DeleteFunc(slices.Clone(cells), isBlank)) < 2 {
		return false
	}
	return !slices.ContainsFunc(c.Required, func(name string) bool { return !names(cells, name) })
}

func names(cells []string, column string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool { return Spells(cell, column) || Spells(cell, column+base64Suffix) })
}

var wordBreaks = strings.NewReplacer("_", "", "-", "", " ", "", "\u00a0", "", "\ufeff", "")

// Spells takes "Content Type" and "contentType" for content_type.
func Spells(cell, column string) bool {
	return strings.EqualFold(wordBreaks.Replace(strings.TrimSpace(cell)), wordBreaks.Replace(column))
}

func (h *header) indexColumns(columns Columns) error {
	plain := slices.Concat(columns.Required, columns.Optional)
	known := slices.Clone(plain)
	for _, name := range plain {
		known = append(known, name+base64Suffix)
	}
	h.index = map[string]int{}
	for i, cell := range h.cells {
		if isBlank(cell) {
			continue
		}
		at := slices.IndexFunc(known, func(name string) bool { return Spells(cell, name) })
		if at < 0 && columns.IgnoreOthers {
			continue
		}
		if at < 0 {
			return AtLine(h.line, fmt.Errorf("the column %q would be lost; rename it to one of %s, or pass --ignore-other-columns", cell, strings.Join(plain, ", ")))
		}
		if _, repeated := h.index[known[at]]; repeated {
			return AtLine(h.line, fmt.Errorf("two columns are named %s; remove one", known[at]))
		}
		h.index[known[at]] = i
	}
	h.escaped = !slices.ContainsFunc(columns.Required, func(name string) bool { return !h.has(name) || !h.has(name+base64Suffix) })
	return nil
}

func (h *header) has(column string) bool {
	_, ok := h.index[column]
	return ok
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }
