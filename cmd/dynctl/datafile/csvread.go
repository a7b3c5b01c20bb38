package datafile

import (
	"bufio"
	"encoding/base64"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxRowSize has room for the largest value with every byte a doubled quote. It keeps
// a quote that is never closed from pulling the whole file into memory.
const maxRowSize = 40 << 20

// Row maps the proper name of each column to the bytes of its cell, from whichever of
// the plain and the base64 column is filled. A column that the file lacks is empty.
type Row map[string]string

// ReadCSV calls visit for each row that is not blank. The row is reused for the next.
// Errors from visit are returned as they are.
func ReadCSV(file io.Reader, columns Columns, visit func(line int, row Row) error) error {
	row := Row{}
	return readCells(file, columns, func(h *header, line int, cells []string) error {
		if err := h.fill(row, cells, columns); err != nil {
			return AtLine(line, err)
		}
		return visit(line, row)
	})
}

// readCells calls visit for each row under the header that is not blank.
func readCells(file io.Reader, columns Columns, visit func(h *header, line int, cells []string) error) error {
	text := bufio.NewReaderSize(linesOf(file), headSize)
	head, err := text.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	h, err := findHeader(head, columns)
	if err != nil {
		return err
	}
	_, _ = text.Discard(h.offset) // it has been peeked
	allowance := &io.LimitedReader{R: text, N: maxRowSize}
	r := csv.NewReader(allowance)
	r.Comma, r.TrimLeadingSpace, r.FieldsPerRecord, r.ReuseRecord = h.separator, h.padded, -1, true
	if _, err := r.Read(); err != nil {
		return AtLine(h.line, err)
	}
	for {
		allowance.N = maxRowSize
		cells, err := r.Read()
		if errors.Is(err, io.EOF) && allowance.N > 0 {
			return nil
		}
		if err != nil {
			return h.explain(err)
		}
		line, _ := r.FieldPos(0)
		line += h.line - 1
		if allowance.N == 0 {
			return AtLine(line, fmt.Errorf("the row is longer than %d MiB", maxRowSize>>20))
		}
		if !slices.ContainsFunc(cells, func(cell string) bool { return !isBlank(cell) }) {
			continue
		}
		if err := visit(&h, line, cells); err != nil {
			return err
		}
	}
}

func (h *header) explain(err error) error {
	if parse, ok := errors.AsType[*csv.ParseError](err); ok {
		return AtLine(parse.StartLine+h.line-1, fmt.Errorf(
			"%w; a cell that holds a quote must be enclosed in quotes, with those inside it doubled", parse.Err))
	}
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("more than %d MiB of empty lines", maxRowSize>>20)
	}
	return err
}

func (h *header) fill(row Row, cells []string, columns Columns) (err error) {
	if slices.EqualFunc(cells, h.cells, func(cell, name string) bool { return strings.TrimPrefix(cell, "\ufeff") == name }) {
		return errors.New("the header is repeated here; remove the line or, if it is data, give it in base64")
	}
	for i, cell := range cells {
		if (i >= len(h.cells) || isBlank(h.cells[i])) && !isBlank(cell) {
			return fmt.Errorf("cell %d, %.40q, is under no column's name; if it is part of the cell before, enclose that in quotes", i+1, cell)
		}
		if !utf8.ValidString(cell) {
			return errNotUTF8
		}
	}
	for _, name := range columns.Required {
		if !h.reaches(cells, name) && !h.reaches(cells, name+base64Suffix) {
			return fmt.Errorf("the row ends before the column %s; cells are separated by %q, as in the header", name, h.separator)
		}
	}
	for _, group := range [][]string{columns.Required, columns.Optional} {
		for _, name := range group {
			if row[name], err = h.bytes(cells, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *header) reaches(cells []string, column string) bool {
	i, ok := h.index[column]
	return ok && i < len(cells)
}

func (h *header) cell(cells []string, column string) string {
	if !h.reaches(cells, column) {
		return ""
	}
	if h.escaped {
		return unescapeFormula(cells[h.index[column]])
	}
	return cells[h.index[column]]
}

func (h *header) bytes(cells []string, name string) (string, error) {
	text, encoded := h.cell(cells, name), strings.TrimSpace(h.cell(cells, name+base64Suffix))
	if encoded == "" {
		return text, nil
	}
	if text != "" {
		return "", fmt.Errorf("both %s and %[1]s_base64 are filled; keep one", name)
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return "", fmt.Errorf("%s_base64: %w", name, err)
	}
	return string(data), nil
}
