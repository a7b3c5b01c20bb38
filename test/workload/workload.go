// Package workload drives a cluster through its clients, remembers what they were told, and
// judges that afterwards. It knows nothing of how the cluster runs or what befalls it, so
// simulated and real clusters share it.
package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"dynring/client"
)

// Workload is one kind of traffic and the promise that it checks.
type Workload interface {
	// Step makes a request or two. Steps run side by side.
	Step(ctx context.Context, c *client.Client, random *rand.Rand)
	// Check reads the final state, once the cluster has settled, and returns the violations.
	Check(ctx context.Context, c *client.Client) error
	// Counts tells how the requests ended, to show that a run proved something.
	Counts() Counts
}

// Workers start their steps together at each Beat of the clock, so that few requests make many races.
const (
	Beat   = 100 * time.Millisecond
	spread = 10 * time.Millisecond
)

// stay is how many steps a worker takes through one client, on average. Were it one, a
// stalled node would soon hold up every worker.
const stay = 20

// Run has workers take steps, each through the client that pick gives it, for as long as asked.
func Run(ctx context.Context, w Workload, workers int, length time.Duration, seed uint64, pick func(*rand.Rand) *client.Client) {
	start := time.Now()
	var running sync.WaitGroup
	for worker := range workers {
		running.Go(func() {
			random := rand.New(rand.NewPCG(seed, uint64(worker)))
			for c := pick(random); time.Since(start) < length && ctx.Err() == nil; {
				w.Step(ctx, c, random)
				if random.IntN(stay) == 0 {
					c = pick(random)
				}
				time.Sleep(time.Until(time.Now().Truncate(Beat).Add(Beat + time.Duration(random.Int64N(int64(spread))))))
			}
		})
	}
	running.Wait()
}

// outcome is what a client may conclude from a reply.
type outcome int

const (
	done    outcome = iota
	refused         // it must never take effect
	unknown         // it may take effect at any later time
	denied          // its condition did not hold, and it had no effect
)

func (o outcome) String() string { return [...]string{"done", "refused", "unknown", "denied"}[o] }

// Counts are requests by outcome. Denied are those whose condition did not hold.
type Counts struct{ Done, Refused, Unknown, Denied int }

// journal is what every workload keeps.
type journal struct {
	ticks atomic.Int64 // orders events exactly, even at one instant of a fake clock

	mu         sync.Mutex
	counts     [4]int
	violations []error
}

func (j *journal) tick() int64 { return j.ticks.Add(1) }

func (j *journal) violated(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.violations) < 10 {
		j.violations = append(j.violations, fmt.Errorf(format, args...))
	}
}

func (j *journal) verdict() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return errors.Join(j.violations...)
}

func clock(t time.Time) string { return t.UTC().Format("15:04:05.000") }

// judge counts a reply. No fault excuses one that blames the request or the server's code.
func (j *journal) judge(err error) (o outcome) {
	switch {
	case err == nil, errors.Is(err, client.ErrNotFound):
	case errors.Is(err, client.ErrUnknownOutcome):
		o = unknown
	default:
		o = refused
	}
	reply, answered := errors.AsType[*client.Error](err)
	if answered && reply.Status == http.StatusInternalServerError || o == refused && !client.Temporary(err) && !errors.Is(err, client.ErrDiskFull) {
		j.violated("unexpected reply: %w", err)
	}
	return j.count(o)
}

// judgeCondition is judge for a request that has a condition.
func (j *journal) judgeCondition(err error) outcome {
	if errors.Is(err, client.ErrConflict) || errors.Is(err, client.ErrPreconditionFailed) {
		return j.count(denied)
	}
	return j.judge(err)
}

func (j *journal) count(o outcome) outcome {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.counts[o]++
	return o
}

// Counts implements Workload.
func (j *journal) Counts() Counts {
	j.mu.Lock()
	defer j.mu.Unlock()
	return Counts{j.counts[done], j.counts[refused], j.counts[unknown], j.counts[denied]}
}
