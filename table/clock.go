package table

import (
	"sync/atomic"
	"time"

	"dynring/record"
)

// maxLead is how far ahead of the wall clock a timestamp may be and still move this node's
// clock. Clients choose timestamps freely, and must not be able to drag it along.
const maxLead = 10 * time.Second

// clock is a hybrid logical clock: it follows the wall clock, but stays ahead of every
// timestamp that it has given out or lately seen.
type clock struct {
	wall func() time.Time
	last atomic.Int64
}

func (c *clock) now() record.Time { return record.TimeOf(c.wall()) }

// tick returns a new timestamp above floor. The one before it is unused too, and is kept
// for deletes that go before a change's sets.
func (c *clock) tick(floor record.Time) int64 {
	for {
		last := c.last.Load()
		if next := max(last+2, int64(c.now()), int64(floor)+1); c.last.CompareAndSwap(last, next) {
			return next
		}
	}
}

func (c *clock) observe(timestamp int64) {
	for last := c.last.Load(); timestamp > last; last = c.last.Load() {
		if timestamp > int64(c.now())+maxLead.Microseconds() || c.last.CompareAndSwap(last, timestamp) {
			return
		}
	}
}

// checkClock refuses work whose result would depend on a wall clock that is wrong.
func (s *Store) checkClock() error {
	err := s.cfg.Cluster.ClockSkew()
	if err != nil {
		s.clock.last.Store(0) // or a clock that ran ahead would stay ahead once it is set right
	}
	return err
}

// Timestamp returns the server's time in microseconds, later at each call.
func (s *Store) Timestamp() (int64, error) {
	m, err := s.cfg.Engine.Map()
	if err == nil {
		err = s.checkClock()
	}
	if err != nil {
		return 0, err
	}
	return s.clock.tick(m.Floor), nil
}
