package table

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"dynring/status"
)

const (
	heatSampling   = 17 // one request in so many is counted; a prime, to be out of step with clients' loops
	heatCandidates = 16
	heatWindow     = 5 * time.Second
	heatLeast      = 8 // samples in a window, below which no row is called hot
)

// heat finds the row that this node is asked for most, in constant space (Misra and Gries).
type heat struct {
	requests atomic.Uint64

	mu         sync.Mutex
	since      time.Time
	candidates []candidate
	hottest    *status.Row // of the last whole window
}

type candidate struct {
	table string
	row   []byte
	count int
}

func (h *heat) note(t *Table, row []byte) {
	if h.requests.Add(1)%heatSampling != 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.turn()
	switch i := slices.IndexFunc(h.candidates, func(c candidate) bool { return c.table == t.Name && bytes.Equal(c.row, row) }); {
	case i >= 0:
		h.candidates[i].count++
	case len(h.candidates) < heatCandidates:
		h.candidates = append(h.candidates, candidate{t.Name, bytes.Clone(row), 1})
	default:
		for i := range h.candidates {
			h.candidates[i].count--
		}
		h.candidates = slices.DeleteFunc(h.candidates, func(c candidate) bool { return c.count == 0 })
	}
}

// turn starts a new window if it is time.
func (h *heat) turn() {
	age := time.Since(h.since)
	if age < heatWindow {
		return
	}
	h.hottest = nil
	if len(h.candidates) > 0 && age < 3*heatWindow {
		if c := slices.MaxFunc(h.candidates, func(a, b candidate) int { return a.count - b.count }); c.count >= heatLeast {
			h.hottest = status.NewRow(c.table, c.row)
			h.hottest.PerSecond = int64(float64(c.count*heatSampling) / heatWindow.Seconds())
		}
	}
	h.since, h.candidates = time.Now(), nil
}

// Report names this node's largest row, and the one that it is asked for most.
func (s *Store) Report(r *status.Report) {
	if r.LargestRow = s.ledger.largestRow(); r.LargestRow != nil {
		r.LargestRow.Oversized = r.LargestRow.Bytes > s.cfg.TabletSize
	}
	s.heat.mu.Lock()
	defer s.heat.mu.Unlock()
	s.heat.turn()
	r.HotRow = s.heat.hottest
}
