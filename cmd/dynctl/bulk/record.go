// Package bulk moves the keys of a bucket to and from a folder, a JSON Lines file or a CSV file.
package bulk

import (
	"errors"
	"fmt"
	"strings"

	"dynring/api/wire"
	"dynring/client"
	"dynring/kv/limit"
)

// record is a key with its value, or with its siblings.
type record struct {
	key    string
	values []client.Value
	line   int // where a file had it
}

func (r record) size() int {
	size := len(r.key)
	for _, v := range r.values {
		size += len(v.Data) + len(v.ContentType)
	}
	return size
}

// check refuses what the store would, before anything is sent.
func (r record) check() error {
	if err := checkSizes(r.key, 0); err != nil {
		return err
	}
	total := 0
	for _, v := range r.values {
		if err := errors.Join(checkSizes(r.key, int64(len(v.Data))), wire.CheckContentType(v.ContentType), checkExpiry(v.Expires)); err != nil {
			return err
		}
		total += len(v.Data)
	}
	if len(r.values) > limit.Siblings || total > limit.SiblingBytes {
		return fmt.Errorf("a key holds at most %d siblings, and %d MiB of them", limit.Siblings, limit.SiblingBytes>>20)
	}
	return nil
}

func checkSizes(key string, valueSize int64) error {
	switch {
	case key == "":
		return errors.New("the key is empty")
	case len(key) > wire.MaxKeySize:
		return fmt.Errorf("the key has %d bytes; the limit is %d", len(key), wire.MaxKeySize)
	case valueSize > wire.MaxValueSize:
		return fmt.Errorf("the value has %d bytes; the limit is %d MiB", valueSize, wire.MaxValueSize>>20)
	}
	return nil
}

// Summary counts what was moved.
type Summary struct {
	Keys  int   `json:"keys"`
	Bytes int64 `json:"bytes"` // of values
	// Skipped counts what an import left out: records that had expired or were superseded,
	// and entries of a folder that are no files.
	Skipped int `json:"skipped"`
}

func (s *Summary) add(r record) {
	s.Keys++
	for _, v := range r.values {
		s.Bytes += int64(len(v.Data))
	}
}

// Progress hears how the work goes, from many goroutines.
type Progress interface {
	// Begin starts a stage of so many steps, or -1 if their number is unknown.
	Begin(stage string, steps int)
	Add(steps int)
	Warn(message string)
}

// Problems collects the faults of single records, so that one run shows many.
type Problems struct {
	shown []string
	count int
}

const problemsShown = 20

// Add notes a fault.
func (p *Problems) Add(err error) {
	if p.count++; p.count <= problemsShown {
		p.shown = append(p.shown, err.Error())
	}
}

// Err lists the faults under their outcome, or is nil if there are none.
func (p *Problems) Err(outcome string) error {
	if p.count == 0 {
		return nil
	}
	list := strings.Join(p.shown, "\n  ")
	if more := p.count - len(p.shown); more > 0 {
		list += fmt.Sprintf("\n  and %d more", more)
	}
	return fmt.Errorf("%s:\n  %s", outcome, list)
}
