package workload

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"dynring/client"
)

// Set grows sets by reading, merging the siblings and writing back with the context. Each
// must end with every acknowledged element, and with none that was refused.
type Set struct {
	journal
	Bucket string
	Keys   int
	Sloppy bool
	// StaleReads has only the final state judged, as Sloppy does.
	StaleReads bool

	additions []addition
}

type addition struct {
	key, element string
	outcome      outcome
	end          int64
}

func setKey(number int) string { return fmt.Sprint("s", number) }

// Step implements Workload.
func (s *Set) Step(ctx context.Context, c *client.Client, random *rand.Rand) {
	key, start := setKey(random.IntN(s.Keys)), s.tick()
	object, err := c.Get(ctx, s.Bucket, key, client.ReadOptions{Sloppy: &s.Sloppy})
	if s.judge(err) != done {
		return
	}
	elements := elementsOf(object)
	if !s.Sloppy && !s.StaleReads {
		s.compare(key, elements, start)
	}
	a := addition{key: key, element: fmt.Sprint(start)}
	elements[a.element] = true
	value := strings.Join(slices.Sorted(maps.Keys(elements)), " ")
	_, err = c.Put(ctx, s.Bucket, key, []byte(value), client.WriteOptions{Context: object.Context, Sloppy: &s.Sloppy})
	a.outcome, a.end = s.judge(err), s.tick()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.additions = append(s.additions, a)
}

func elementsOf(object client.Object) map[string]bool {
	elements := map[string]bool{}
	for _, v := range object.Values {
		for element := range strings.FieldsSeq(string(v.Data)) {
			elements[element] = true
		}
	}
	return elements
}

// compare checks what a read found against the writes that had ended before it began.
func (s *Set) compare(key string, elements map[string]bool, start int64) {
	s.mu.Lock()
	additions := s.additions
	s.mu.Unlock()
	for _, a := range additions {
		if found := elements[a.element]; a.key == key && a.end < start && a.outcome != unknown && found != (a.outcome == done) {
			s.violated("adding %s to %s was %s, yet for the read at %d its presence is %v", a.element, key, a.outcome, start, found)
		}
	}
}

// Check implements Workload.
func (s *Set) Check(ctx context.Context, c *client.Client) error {
	for number := range s.Keys {
		object, err := c.Get(ctx, s.Bucket, setKey(number), client.ReadOptions{R: "all"})
		if s.judge(err) == done {
			s.compare(setKey(number), elementsOf(object), s.tick())
		} else {
			s.violated("%s cannot be read at the end: %w", setKey(number), err)
		}
	}
	return s.verdict()
}
