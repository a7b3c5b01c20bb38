package datafile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Field is one named cell of a line.
type Field struct {
	Name  string
	Value Scalar
}

// ReadSheet reads a CSV file whose columns are not known ahead, but for that of its keys.
// It calls visit with each row's key and its other cells, of which blank ones are not
// Present. The fields are reused for the next row.
func ReadSheet(file io.Reader, key string, visit func(line int, key string, fields []Field) error) error {
	columns, row := Columns{Required: []string{key}, IgnoreOthers: true, sheet: true}, Row{}
	var fields []Field
	var others []int
	return readCells(file, columns, func(h *header, line int, cells []string) error {
		for i := 0; fields == nil && i < len(h.cells); i++ {
			if !isBlank(h.cells[i]) && !names(h.cells[i:i+1], key) {
				others = append(others, i)
			}
		}
		err := h.fill(row, cells, columns)
		if err == nil && len(cells) == 1 {
			err = fmt.Errorf("%.40q is the row's only cell; cells are separated by %q, as in the header", cells[0], h.separator)
		}
		if err != nil {
			return AtLine(line, err)
		}
		fields = slices.Grow(fields[:0], 1)
		for _, i := range others {
			field := Field{Name: strings.TrimSpace(h.cells[i])}
			if i < len(cells) && !isBlank(cells[i]) {
				field.Value = Scalar{cells[i], true}
			}
			fields = append(fields, field)
		}
		return visit(line, row[key], fields)
	})
}

// Scalar is a JSON value as text: a string's content, or any other value as it is written.
// null is not Present.
type Scalar struct {
	Text    string
	Present bool
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Scalar) UnmarshalJSON(b []byte) error {
	switch s.Present = b[0] != 'n'; {
	case !s.Present:
		s.Text = ""
	case b[0] != '"':
		s.Text = string(b)
	case bytes.IndexByte(b, '\\') < 0:
		s.Text = string(b[1 : len(b)-1])
	default:
		return json.Unmarshal(b, &s.Text)
	}
	return nil
}

// Object is all of a JSON object's fields in their order, repeated ones too.
type Object []Field

// UnmarshalJSON implements json.Unmarshaler.
func (o *Object) UnmarshalJSON(b []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(b))
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		var name json.Token
		var value Scalar
		if name, err = decoder.Token(); err == nil {
			err = decoder.Decode(&value)
		}
		*o = append(*o, Field{fmt.Sprint(name), value})
	}
	return err
}
