// Package tablefile moves the cells of a table to and from a CSV or JSON Lines file.
//
// A file has one cell a line, as an export does, or one row a line, as a spreadsheet does.
package tablefile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"dynring/api/wire"
	"dynring/client"
	"dynring/cmd/dynctl/bulk"
	"dynring/cmd/dynctl/datafile"
)

// never, as an expiry, beats the ttl of the family.
const never = "never"

// record is what one line holds.
type record struct {
	line  int
	row   string
	cells []client.Set
}

// visitor is handed each record of a file, or what is wrong with it. The record's slice of
// cells may be reused for the next.
type visitor func(r record, fault error) error

// Summary counts what was moved.
type Summary struct {
	Cells int   `json:"cells"`
	Bytes int64 `json:"bytes"` // of values
	// Skipped counts the lines that an import left out: expired, superseded or without a value.
	Skipped int `json:"skipped"`
}

var cellColumns = datafile.Columns{Required: []string{"row", "column", "value"}, Optional: []string{"timestamp", "expires"}}

const sheetHint = "if the file has one row a line, name the column of its row keys with --key"

func readCSVCells(file io.Reader, ignoreOthers bool, names *columnNames, visit visitor) error {
	columns := cellColumns
	columns.IgnoreOthers = ignoreOthers
	err := datafile.ReadCSV(file, columns, func(line int, row datafile.Row) error {
		cell, fault := decodeCell(names, row["column"], []byte(row["value"]), row["timestamp"], row["expires"])
		return visit(record{line, row["row"], []client.Set{cell}}, fault)
	})
	if errors.Is(err, datafile.ErrNoHeader) {
		return fmt.Errorf("%w; %s", err, sheetHint)
	}
	return err
}

// jsonCell is a line as it is read. People's files have numbers where an export has strings.
type jsonCell struct {
	Row          datafile.Scalar `json:"row"`
	RowBase64    []byte          `json:"row_base64"`
	Column       datafile.Scalar `json:"column"`
	ColumnBase64 []byte          `json:"column_base64"`
	Value        datafile.Scalar `json:"value"`
	ValueBase64  []byte          `json:"value_base64"`
	Timestamp    datafile.Scalar `json:"timestamp"`
	Expires      datafile.Scalar `json:"expires"`
}

// lenientCell is a jsonCell that passes over other fields.
type lenientCell struct{ jsonCell }

func (l *lenientCell) UnmarshalJSON(b []byte) error { return json.Unmarshal(b, &l.jsonCell) }

func readJSONCells(file io.Reader, ignoreOthers bool, names *columnNames, visit visitor) error {
	first := true
	decode := func(line int, in jsonCell) error {
		first = false
		row, badRow := either("row", in.Row, in.RowBase64)
		column, badColumn := either("column", in.Column, in.ColumnBase64)
		value, badValue := either("value", in.Value, in.ValueBase64)
		cell, badCell := decodeCell(names, string(column), value, in.Timestamp.Text, in.Expires.Text)
		return visit(record{line, string(row), []client.Set{cell}}, cmp.Or(badRow, badColumn, badValue, badCell))
	}
	if ignoreOthers {
		return datafile.ReadJSONLines(file, func(line int, in lenientCell) error { return decode(line, in.jsonCell) })
	}
	err := datafile.ReadJSONLines(file, decode)
	if err != nil && first {
		return fmt.Errorf(`%w; a cell is {"row", "column", "value"}, and --ignore-other-columns leaves out the rest; %s`, err, sheetHint)
	}
	return err
}

func either(name string, text datafile.Scalar, decoded []byte) ([]byte, error) {
	forms := wire.Bytes{Base64: decoded}
	if text.Present {
		forms.Text = &text.Text
	}
	return forms.Decode(name)
}

func decodeCell(names *columnNames, column string, value []byte, timestamp, expires string) (cell client.Set, err error) {
	cell.Value = value
	if cell.Column, err = names.resolve(column); err != nil {
		return cell, err
	}
	if cell.Timestamp, err = parseTimestamp(strings.TrimSpace(timestamp)); err != nil {
		return cell, err
	}
	if strings.EqualFold(strings.TrimSpace(expires), never) {
		cell.TTL = client.NoExpiry
	} else if cell.Expires, err = bulk.ParseTime("expires", expires); err != nil {
		return cell, fmt.Errorf("%w, or %q", err, never)
	}
	return cell, nil
}

var rounded = regexp.MustCompile(`^[0-9.,]+[eE]\+?[0-9]+$`)

func parseTimestamp(text string) (*int64, error) {
	if text == "" {
		return nil, nil
	}
	// A column with gaps comes out of a data frame as 17.0.
	if micros, err := wire.ParseTimestamp(strings.TrimSuffix(text, ".0")); err == nil {
		return &micros, nil
	}
	if rounded.MatchString(text) {
		return nil, fmt.Errorf("the timestamp %.40s has been rounded, as spreadsheets do; give all its digits, or a time such as 2030-01-31T12:00:00Z", text)
	}
	t, err := bulk.ParseTime("timestamp", text)
	if err != nil {
		return nil, fmt.Errorf("%w, or whole microseconds since 1970", err)
	}
	return new(t.UnixMicro()), nil
}

// FormatTimestamp writes as a time what has more digits than the 15 that a spreadsheet keeps.
func FormatTimestamp(micros int64) string {
	if t := time.UnixMicro(micros).UTC(); micros >= 1e15 && t.Year() <= 9999 {
		return t.Format("2006-01-02T15:04:05.000000Z")
	}
	return strconv.FormatInt(micros, 10)
}

// Line is a cell as a line of JSON.
type Line struct {
	wire.RowKey
	wire.Column
	Timestamp int64 `json:"timestamp"`
	wire.Value
	Expires string `json:"expires,omitempty"`
}

// LineOf encodes a cell.
func LineOf(row string, cell client.Cell) Line {
	return Line{wire.RowKey(wire.Encode(row)), wire.Column(wire.Encode(cell.Column)), cell.Timestamp, wire.NewValue(cell.Value), bulk.FormatTime(cell.Expires)}
}
