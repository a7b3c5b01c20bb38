package workload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"

	"dynring/client"
)

// stepsPerKey keeps each key's history short enough to search, and spreads keys over the ring.
const stepsPerKey = 40

// Registers makes plain puts, gets and deletes, which must be linearizable.
type Registers struct {
	journal
	Bucket string

	steps     atomic.Int64
	histories map[string][]access
}

// access is one request to a key.
type access struct {
	write      bool
	value      string // none is a delete, or not found
	outcome    outcome
	start, end int64
	at         time.Time
}

// Step implements Workload. Most go to the newest key, the rest to any before it.
func (r *Registers) Step(ctx context.Context, c *client.Client, random *rand.Rand) {
	step := r.steps.Add(1)
	number := step / stepsPerKey
	if random.IntN(3) == 0 {
		number = random.Int64N(number + 1)
	}
	key := fmt.Sprint("k", number)
	switch n := random.IntN(10); {
	case n < 4:
		r.write(ctx, c, key, fmt.Sprint("v", step))
	case n < 5:
		r.write(ctx, c, key, "")
	default:
		r.read(ctx, c, key, "")
	}
}

func (r *Registers) write(ctx context.Context, c *client.Client, key, value string) {
	a := access{write: true, value: value, start: r.tick(), at: time.Now()}
	var err error
	if value == "" {
		_, err = c.Delete(ctx, r.Bucket, key, client.WriteOptions{})
	} else {
		_, err = c.Put(ctx, r.Bucket, key, []byte(value), client.WriteOptions{})
	}
	r.note(key, a, err)
}

func (r *Registers) read(ctx context.Context, c *client.Client, key, level string) access {
	a := access{start: r.tick(), at: time.Now()}
	object, err := c.Get(ctx, r.Bucket, key, client.ReadOptions{R: level})
	var values []string
	for _, v := range object.Values {
		values = append(values, string(v.Data))
	}
	a.value = strings.Join(values, "+") // siblings are a value that nobody wrote
	return r.note(key, a, err)
}

func (r *Registers) note(key string, a access, err error) access {
	a.end, a.outcome = r.tick(), r.judge(err)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.histories == nil {
		r.histories = map[string][]access{}
	}
	r.histories[key] = append(r.histories[key], a)
	return a
}

// Check implements Workload. It also compares the bucket's listing with the last reads.
func (r *Registers) Check(ctx context.Context, c *client.Client) error {
	var live, listed []string
	for _, key := range slices.Sorted(maps.Keys(r.histories)) {
		r.read(ctx, c, key, "")
		if last := r.read(ctx, c, key, "all"); last.outcome != done {
			r.violated("%s cannot be read at the end", key)
		} else if last.value != "" {
			live = append(live, key)
		}
		if history := r.histories[key]; !linearizable(history) {
			r.violated("%s is not linearizable:\n%s", key, describe(history))
		}
	}
	for key, err := range c.Keys(ctx, r.Bucket, client.ListOptions{Limit: 5}) {
		if err != nil {
			return errors.Join(r.verdict(), err)
		}
		listed = append(listed, key)
	}
	if slices.Sort(listed); !slices.Equal(live, listed) {
		r.violated("the live keys are %v, and the listing has %v", live, listed)
	}
	return r.verdict()
}

var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, _ any) (bool, any) {
		a := input.(access)
		return a.write || a.value == state, a.value
	},
}

func linearizable(history []access) bool {
	read := map[string]bool{}
	for _, a := range history {
		read[a.value] = read[a.value] || !a.write && a.outcome == done
	}
	var operations []porcupine.Operation
	for _, a := range history {
		switch {
		case a.outcome == done:
			operations = append(operations, porcupine.Operation{Input: a, Call: a.start, Return: a.end})
		case a.outcome == unknown && read[a.value]: // one that nobody read can as well come last
			operations = append(operations, porcupine.Operation{Input: a, Call: a.start, Return: math.MaxInt64})
		}
	}
	return porcupine.CheckOperations(register, operations)
}

func describe(history []access) string {
	var b strings.Builder
	for _, a := range history {
		verb := "get"
		if a.write {
			verb = "set"
		}
		fmt.Fprintf(&b, "  %s [%d, %d] %s %q: %s\n", clock(a.at), a.start, a.end, verb, a.value, a.outcome)
	}
	return b.String()
}
