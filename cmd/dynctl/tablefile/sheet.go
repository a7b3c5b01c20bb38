package tablefile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"dynring/client"
	"dynring/cmd/dynctl/datafile"
)

// sheet reads a file that has one row a line.
type sheet struct {
	key          string
	chosen       []string // the columns that the user has spelt out, if any
	ignoreOthers bool
	names        *columnNames

	first []string // the columns of the first line, to tell the user
	cells []client.Set
	seen  map[string]string // the line's names, by their columns
}

func (s *sheet) readCSV(file io.Reader, visit visitor) error {
	var columns []string
	err := datafile.ReadSheet(file, s.key, func(line int, key string, fields []datafile.Field) (err error) {
		if columns == nil {
			if columns, err = s.columnsOf(fields); err == nil {
				err = s.checkAllChosen(columns)
			}
			if err != nil {
				return fmt.Errorf("the header: %w", err)
			}
		}
		return visit(s.record(line, key, columns, fields), nil)
	})
	if errors.Is(err, datafile.ErrNoHeader) {
		return fmt.Errorf("no line names the column %q beside others; the rows need such a header above them, and --key must be one of its names", s.key)
	}
	return err
}

func (s *sheet) readJSONLines(file io.Reader, visit visitor) error {
	return datafile.ReadJSONLines(file, func(line int, fields datafile.Object) error {
		key, fields, fault := s.takeKey(fields)
		var columns []string
		if fault == nil {
			columns, fault = s.columnsOf(fields)
		}
		if fault != nil {
			return visit(record{line: line}, fault)
		}
		return visit(s.record(line, key, columns, fields), nil)
	})
}

func (s *sheet) takeKey(fields []datafile.Field) (key string, others []datafile.Field, err error) {
	isKey := func(f datafile.Field) bool { return f.Name == s.key }
	if !slices.ContainsFunc(fields, isKey) {
		isKey = func(f datafile.Field) bool { return datafile.Spells(f.Name, s.key) }
	}
	switch at := slices.IndexFunc(fields, isKey); {
	case at < 0:
		return "", nil, fmt.Errorf("there is no field %q to be the row key", s.key)
	case slices.ContainsFunc(fields[at+1:], isKey):
		return "", nil, fmt.Errorf("two fields are named %q; remove one", s.key)
	default:
		key = fields[at].Value.Text
		return key, slices.Delete(fields, at, at+1), nil
	}
}

// columnsOf gives each field's column, or "" for one that is left out.
func (s *sheet) columnsOf(fields []datafile.Field) (columns []string, err error) {
	columns = make([]string, len(fields))
	clear(s.seen)
	for i, field := range fields {
		if columns[i], err = s.columnOf(field.Name); err != nil {
			return nil, err
		}
		if other, taken := s.seen[columns[i]]; taken && columns[i] != "" {
			return nil, fmt.Errorf("both %.100q and %.100q would be the column %.100q; rename one", other, field.Name, columns[i])
		}
		s.seen[columns[i]] = field.Name
	}
	if s.first == nil {
		s.first = slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return column == "" })
	}
	return columns, nil
}

func (s *sheet) columnOf(name string) (string, error) {
	if s.chosen == nil {
		return s.names.resolve(name)
	}
	for _, column := range s.chosen {
		if _, qualifier, _ := strings.Cut(column, ":"); datafile.Spells(name, column) || datafile.Spells(name, qualifier) {
			return column, nil
		}
	}
	if s.ignoreOthers {
		return "", nil
	}
	return "", fmt.Errorf("the column %.100q would be lost; add it to --columns, or pass --ignore-other-columns", name)
}

func (s *sheet) checkAllChosen(columns []string) error {
	for _, column := range s.chosen {
		if !slices.Contains(columns, column) {
			return fmt.Errorf("it has nothing for %q of --columns", column)
		}
	}
	return nil
}

func (s *sheet) record(line int, key string, columns []string, fields []datafile.Field) record {
	s.cells = s.cells[:0]
	for i, field := range fields {
		if columns[i] != "" && field.Value.Present {
			s.cells = append(s.cells, client.Set{Column: columns[i], Value: []byte(field.Value.Text)})
		}
	}
	return record{line, key, s.cells}
}
