package kv

import (
	"dynring/quorum"
	"dynring/record"
	"dynring/status"
	"dynring/topology"
)

// Report names the key that this node is asked for most.
func (s *Store) Report(r *status.Report) {
	if spot, found := s.heat.Hottest(); found {
		r.HotKey = &status.Row{Bucket: spot.Space, Key: status.Quote(spot.Key), PerSecond: spot.PerSecond}
	}
}

// Levels returns the quorums that reads and writes in a space need unless they ask for others.
func Levels(name record.Space, space topology.Space) (r, w quorum.Level) {
	if name.Kind() != record.KindBucket {
		return quorum.Default, quorum.Default
	}
	settings, _ := settingsOf(space) // a bucket whose settings cannot be read serves nothing in any case
	return settings.R, settings.W
}
