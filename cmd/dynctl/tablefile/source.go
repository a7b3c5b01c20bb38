package tablefile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"github.com/dustin/go-humanize/english"

	"dynring/api/wire"
	"dynring/cmd/dynctl/bulk"
	"dynring/cmd/dynctl/datafile"
)

// source is read twice, so that a fault anywhere in it is found before anything is written.
type source struct {
	ImportOptions
	table wire.Table
	file  *os.File
	parse func(io.Reader, visitor) error
	sheet *sheet // nil if the file has one cell a line

	cells      int
	superseded lineSet
}

// lineSet takes a bit for each line.
type lineSet []uint64

func (s *lineSet) add(line int) {
	*s = append(*s, make([]uint64, max(0, line/64+1-len(*s)))...)
	(*s)[line/64] |= 1 << (line % 64)
}

func (s *lineSet) has(line int) bool { return line/64 < len(*s) && (*s)[line/64]>>(line%64)&1 == 1 }

func openSource(path string, table wire.Table, o ImportOptions) (s *source, err error) {
	format := datafile.FormatOf(path)
	info, err := os.Stat(path)
	switch {
	case format == datafile.Unknown || err == nil && !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a .csv or .jsonl file; save it as one", path)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	s = &source{ImportOptions: o, table: table}
	if err := s.chooseParser(format); err != nil {
		return nil, err
	}
	s.file, err = os.Open(path)
	return s, err
}

func (s *source) chooseParser(format datafile.Format) error {
	names, err := newColumnNames(s.table, s.ImportOptions)
	if err != nil {
		return err
	}
	if s.Key == "" {
		s.parse = func(file io.Reader, visit visitor) error {
			if format == datafile.CSV {
				return readCSVCells(file, s.IgnoreOtherColumns, names, visit)
			}
			return readJSONCells(file, s.IgnoreOtherColumns, names, visit)
		}
		return nil
	}
	s.sheet = &sheet{key: s.Key, ignoreOthers: s.IgnoreOtherColumns, names: names, seen: map[string]string{}}
	for _, name := range s.Columns {
		column, err := names.resolve(name)
		if err != nil {
			return fmt.Errorf("--columns: %w", err)
		}
		s.sheet.chosen = append(s.sheet.chosen, column)
	}
	if s.parse = s.sheet.readJSONLines; format == datafile.CSV {
		s.parse = s.sheet.readCSV
	}
	return nil
}

func (s *source) pass(visit visitor) error {
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return s.parse(s.file, func(r record, fault error) error {
		if fault == nil {
			fault = r.check()
		}
		if fault != nil {
			fault = datafile.AtLine(r.line, fault)
		}
		return visit(r, fault)
	})
}

// check refuses what the store would.
func (r record) check() error {
	if r.row == "" {
		return errors.New("the row key is empty")
	}
	for _, cell := range r.cells {
		_, qualifier, _ := strings.Cut(cell.Column, ":")
		if size := len(r.row) + len(qualifier); size > wire.MaxCellKeySize {
			return fmt.Errorf("the row key and the column's qualifier have %d bytes together; the limit is %d", size, wire.MaxCellKeySize)
		}
		if len(cell.Value) > wire.MaxValueSize {
			return fmt.Errorf("the value of %.100q has %d bytes; the limit is %d MiB", cell.Column, len(cell.Value), wire.MaxValueSize>>20)
		}
	}
	return nil
}

// check reads the whole file, and says what it takes it to mean.
func (s *source) check(ctx context.Context) error {
	var faults bulk.Problems
	seen := newRepeats(sightingsInMemory)
	defer seen.close()
	doubted := make([]int, len(doubts)) // the first line of each
	err := s.pass(func(r record, fault error) error {
		s.Progress.Add(1)
		if fault != nil {
			faults.Add(fault)
			return ctx.Err()
		}
		s.cells += len(r.cells)
		for i, doubt := range doubts {
			if doubted[i] == 0 && len(r.cells) > 0 && doubt.arises(r) {
				doubted[i] = r.line
			}
		}
		return errors.Join(s.note(seen, r), ctx.Err())
	})
	surplus := 0
	if err == nil {
		surplus, err = seen.find(func(line, later int) {
			if s.superseded.add(line); !s.KeepLast {
				faults.Add(s.repeated(line, later))
			}
		})
	}
	if err != nil {
		faults.Add(err)
	}
	if err := faults.Err("nothing was imported from " + s.file.Name()); err != nil {
		return err
	}
	s.explain(surplus, doubted)
	return nil
}

func (s *source) note(seen *repeats, r record) error {
	if s.sheet != nil {
		return seen.add(r.row, "", 0, r.line, 1)
	}
	cell, timestamp := r.cells[0], int64(math.MinInt64)
	if cell.Timestamp != nil {
		timestamp = *cell.Timestamp
	} else if s.Timestamp != nil {
		timestamp = *s.Timestamp
	}
	return seen.add(r.row, cell.Column, timestamp, r.line, *familyOf(s.table, cell.Column).MaxVersions)
}

func (s *source) repeated(line, later int) error {
	if s.sheet != nil {
		return datafile.AtLine(later, fmt.Errorf("its %s is also that of line %d; remove one, or pass --keep-last", s.Key, line))
	}
	return datafile.AtLine(later, fmt.Errorf("it sets the same row and column as line %d; remove one, give them different timestamps, or pass --keep-last", line))
}

func (s *source) explain(surplus int, doubted []int) {
	if s.cells == 0 {
		s.Progress.Warn(s.file.Name() + " holds no cells")
	}
	if s.sheet != nil && s.sheet.first != nil {
		s.Progress.Warn(fmt.Sprintf("row keys come from %q, and the columns are %.500s", s.Key, strings.Trim(fmt.Sprintf("%q", s.sheet.first), "[]")))
	}
	if surplus > 0 {
		s.Progress.Warn(fmt.Sprintf("%s will not be kept, since the file has more of a column than its family's max_versions", english.Plural(surplus, "older version", "")))
	}
	for i, line := range doubted {
		if line > 0 {
			s.Progress.Warn(fmt.Sprintf("line %d: %s", line, doubts[i].message))
		}
	}
}
