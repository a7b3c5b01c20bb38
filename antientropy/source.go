package antientropy

import (
	"cmp"
	"context"
	"errors"

	"dynring/codec"
	"dynring/topology"
	"dynring/transport"
)

// source is a peer that this node pulls from, for as long as the owners stay those of m.
type source struct {
	*Repairer
	ctx    context.Context
	id     topology.NodeID
	m      *topology.Map
	wire   *wire // nil until it is needed
	missed bool  // tell it that it may have missed writes
}

func (r *Repairer) source(ctx context.Context, id topology.NodeID, m *topology.Map) *source {
	return &source{Repairer: r, ctx: ctx, id: id, m: m}
}

func (s *source) hangUp() {
	if s.wire != nil {
		s.wire.close()
		s.wire = nil
	}
}

func (s *source) ask(q request) error {
	m := s.cfg.Maps.Current()
	if m.MoveEpoch != s.m.MoveEpoch {
		return errMoved
	}
	if s.wire == nil {
		conn, err := s.cfg.Transport.OpenStream(s.ctx, s.id, transport.ServiceRepair)
		if err != nil {
			return err
		}
		s.wire = s.newWire(s.ctx, conn)
	}
	q.epoch, q.moveEpoch = m.Epoch, m.MoveEpoch
	message := q.encode()
	s.Stats.BytesSent.Add(int64(len(message)))
	return s.wire.send(message)
}

// answer returns the next answer, once this node has the map that it was given under.
func (s *source) answer() (epoch uint64, body []byte, err error) {
	message, err := s.wire.receive()
	if err != nil {
		return 0, nil, err
	}
	s.Stats.BytesReceived.Add(int64(len(message)))
	epoch, body, err = decodeAnswer(message)
	if epoch > s.cfg.Maps.Current().Epoch {
		ctx, cancel := context.WithTimeout(s.ctx, s.cfg.Timeout)
		defer cancel()
		err = errors.Join(err, s.cfg.CatchUp(ctx, s.id, epoch))
	}
	return epoch, body, err
}

func (s *source) tallies(regions []region) ([]tally, error) {
	if err := s.ask(request{kind: askHashes, regions: regions, missed: s.missed}); err != nil {
		return nil, err
	}
	s.missed = false
	_, body, err := s.answer()
	if err != nil {
		return nil, err
	}
	return decodeTallies(body, len(regions))
}

// isWhole reports whether what the source has sent is all that it has ever acknowledged.
func (s *source) isWhole() (bool, error) {
	if err := s.ask(request{kind: askWhole}); err != nil {
		return false, err
	}
	_, body, err := s.answer()
	in := codec.NewReader(body)
	return in.Bool(), cmp.Or(err, in.Finish())
}

// diff descends both trees, and returns the regions in which the source may have records
// that this node lacks, with their weight there.
func (s *source) diff(roots []placed) (differing []region, weight int64, err error) {
	var level []region
	for _, root := range roots {
		if root.unhashed {
			differing = append(differing, root.region)
		} else {
			level = append(level, root.region)
		}
	}
	if s.missed && len(level) == 0 {
		_, err = s.tallies(nil)
	}
	for level = joined(level); len(level) > 0; {
		var below []region
		for len(level) > 0 {
			theirs, err := s.tallies(level[:min(len(level), maxRegions)])
			if err != nil {
				return nil, 0, err
			}
			regions := level[:len(theirs)]
			level = level[len(theirs):]
			ours, err := s.index.tallies(s.ctx, s.m.Epoch, regions)
			if err != nil {
				return nil, 0, err
			}
			for i, r := range regions {
				if theirs[i].sum == ours[i].sum || theirs[i].empty() {
					continue
				}
				if parts := s.index.split(r); len(parts) > 0 && !ours[i].empty() {
					below = append(below, parts...)
				} else {
					differing, weight = append(differing, r), weight+theirs[i].weight
				}
			}
		}
		level = below
	}
	return differing, weight, err
}
