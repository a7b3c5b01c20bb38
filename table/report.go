package table

import "dynring/status"

// Report names this node's largest row, and the one that it is asked for most.
func (s *Store) Report(r *status.Report) {
	if r.LargestRow = s.ledger.largestRow(); r.LargestRow != nil {
		r.LargestRow.Oversized = r.LargestRow.Bytes > s.cfg.TabletSize
	}
	if spot, found := s.heat.Hottest(); found {
		r.HotRow = &status.Row{Table: spot.Space, Key: status.Quote(spot.Key), PerSecond: spot.PerSecond}
	}
}
