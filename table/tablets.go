package table

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"dynring/codec"
	"dynring/record"
	"dynring/topology"
	"dynring/transport"
	"dynring/wait"
)

const (
	// The leader looks at the tablets less and less often while none changes.
	tendPause     = time.Second
	idleTendPause = 6 * time.Second

	sizesWait = 2 * time.Second
)

// Tablet is the rows of an ordered table in [Start, End). An empty key is no bound.
type Tablet struct {
	Start, End []byte
	Bytes      int64 // on its fullest replica, tombstones included
	Nodes      []string
}

// Tablets lists the tablets of an ordered table.
func (s *Store) Tablets(ctx context.Context, name string) ([]Tablet, error) {
	schema, err := s.Schema()
	if err != nil {
		return nil, err
	}
	t, err := schema.Table(name)
	if err != nil {
		return nil, err
	}
	if !t.Ordered {
		return nil, invalid("table %q is hashed, so it has no tablets: the ring places its rows", name)
	}
	m, space := schema.m, schema.m.Spaces[t.space]
	census := s.takeCensus(ctx, m)
	// A tablet that is new has no size until a replica has surveyed it.
	for start := time.Now(); !census.complete(space) && time.Since(start) < sizesWait/2 && wait.For(ctx, sizesWait/20); {
		census = s.takeCensus(ctx, m)
	}
	tablets := make([]Tablet, len(space.Tablets))
	for i, tablet := range space.Tablets {
		size, _ := census.of(space, i)
		tablets[i] = Tablet{Start: unpack(tablet.Start), End: unpack(space.TabletEnd(i)), Bytes: size.Bytes}
		for _, id := range m.PlaceIn(space, tablet.Start).Owners {
			tablets[i].Nodes = append(tablets[i].Nodes, m.Name(id))
		}
	}
	return tablets, nil
}

// tabletID names a tablet for as long as it keeps its bounds and its table is not truncated.
type tabletID struct {
	Shelf record.Shelf `msgpack:"shelf"` // the table's first
	Start string       `msgpack:"start"`
	End   string       `msgpack:"end"`
}

// tabletSize is what one replica has measured.
type tabletSize struct {
	ID    tabletID `msgpack:"id"`
	Bytes int64    `msgpack:"bytes"`
	Cuts  [][]byte `msgpack:"cuts,omitempty"`
}

// sizes returns the sizes of the tablets that this node owns and has surveyed.
func (s *Store) sizes() (sizes []tabletSize) {
	l := &s.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, a := range l.accounts {
		m, space := l.schema.m, l.schema.m.Spaces[name]
		for _, g := range a.segments {
			if a.table.Ordered && !g.surveyed.IsZero() && slices.Contains(m.PlaceIn(space, g.Start).Owners, s.cfg.Self) {
				sizes = append(sizes, tabletSize{tabletID{space.Shelves[0], string(g.Start), string(g.End)}, max(0, g.bytes+g.drift), g.cuts})
			}
		}
	}
	return sizes
}

func (s *Store) serveSizes(r transport.Request) { r.Reply(codec.Marshal(s.sizes())) }

// census is what the members in reach say of their tablets.
type census struct {
	sizes map[tabletID]tabletSize // the greatest of each
	heard map[topology.NodeID]bool
}

func (c census) of(space topology.Space, i int) (size tabletSize, known bool) {
	size, known = c.sizes[tabletID{space.Shelves[0], string(space.Tablets[i].Start), string(space.TabletEnd(i))}]
	return size, known
}

func (c census) complete(space topology.Space) bool {
	for i := range space.Tablets {
		if _, known := c.of(space, i); !known {
			return false
		}
	}
	return true
}

func (c census) same(o census) bool {
	return maps.Equal(c.heard, o.heard) && maps.EqualFunc(c.sizes, o.sizes, func(a, b tabletSize) bool { return a.Bytes == b.Bytes })
}

func (s *Store) takeCensus(ctx context.Context, m *topology.Map) census {
	ctx, cancel := context.WithTimeout(ctx, sizesWait)
	defer cancel()
	c := census{map[tabletID]tabletSize{}, map[topology.NodeID]bool{}}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, member := range m.Members {
		calls.Go(func() {
			sizes, err := s.askSizes(ctx, member.ID)
			mu.Lock()
			defer mu.Unlock()
			c.heard[member.ID] = err == nil
			for _, size := range sizes {
				if size.Bytes >= c.sizes[size.ID].Bytes {
					c.sizes[size.ID] = size
				}
			}
		})
	}
	calls.Wait()
	return c
}

func (s *Store) askSizes(ctx context.Context, id topology.NodeID) (sizes []tabletSize, err error) {
	if id == s.cfg.Self {
		return s.sizes(), nil
	}
	reply, err := s.cfg.Transport.Call(ctx, id, transport.MethodTablets, nil)
	if err == nil {
		err = codec.Unmarshal(reply, &sizes)
	}
	return sizes, err
}

// TendTablets splits, merges and spreads tablets until ctx ends. It is the ZAB leader's duty.
func (s *Store) TendTablets(ctx context.Context) {
	var before census
	for pause := tendPause; wait.For(ctx, pause); {
		m, replaced := s.cfg.Maps.Watch()
		if m == nil || len(orderedSpaces(m)) == 0 {
			_, pause = awaitMap(ctx, replaced), tendPause
			continue
		}
		c := s.takeCensus(ctx, m)
		if pause += tendPause / 4; !c.same(before) || m.Moving() {
			pause = tendPause
		}
		pause, before = min(pause, idleTendPause), c
		if len(planTablets(m, c, s.cfg.TabletSize)) == 0 {
			continue
		}
		err := s.changeMap(ctx, func(m *topology.Map) (bool, error) {
			plan := planTablets(m, c, s.cfg.TabletSize)
			maps.Copy(m.Spaces, plan)
			return len(plan) > 0, nil
		})
		if err != nil && ctx.Err() == nil {
			s.cfg.Log.Warn("tablets cannot be changed", "error", err)
		}
	}
}
