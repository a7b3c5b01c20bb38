package bulk

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"

	"dynring/cmd/dynctl/datafile"
)

// fileSource reads a CSV or JSON Lines file, twice.
type fileSource struct {
	file     *os.File
	parse    func(io.Reader, visitor) error
	keepLast bool
	// superseded holds the lines whose key comes again further down.
	superseded map[int]bool
}

func (s *fileSource) Close() error { return s.file.Close() }

func (s *fileSource) pass(visit visitor) error {
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return s.parse(s.file, visit)
}

func (s *fileSource) check(ctx context.Context, progress Progress) (records, skipped int, err error) {
	var faults Problems
	lineOfKey := map[[16]byte]int{} // hashes, so that long keys cost no more than short ones
	s.superseded = map[int]bool{}
	err = s.pass(func(r record, fault error) error {
		progress.Add(1)
		if fault == nil {
			fault = r.check()
		}
		if fault != nil {
			faults.Add(datafile.AtLine(r.line, fault))
			return ctx.Err()
		}
		sum := sha256.Sum256([]byte(r.key))
		earlier, repeated := lineOfKey[[16]byte(sum[:])]
		lineOfKey[[16]byte(sum[:])] = r.line
		if repeated && s.keepLast {
			s.superseded[earlier] = true
		} else if repeated {
			faults.Add(datafile.AtLine(r.line, fmt.Errorf("the key %.100q is also on line %d; remove one, or pass --keep-last", r.key, earlier)))
		}
		return ctx.Err()
	})
	if err != nil {
		faults.Add(err)
	}
	return len(lineOfKey), len(s.superseded), faults.Err("nothing was imported from " + s.file.Name())
}

func (s *fileSource) read(visit func(record) error) error {
	return s.pass(func(r record, fault error) error {
		switch {
		case fault != nil:
			return fmt.Errorf("the file changed during the import: %w", datafile.AtLine(r.line, fault))
		case s.superseded[r.line]:
			return nil
		}
		return visit(r)
	})
}
