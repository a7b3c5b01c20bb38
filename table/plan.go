package table

import (
	"cmp"
	"maps"
	"slices"

	"dynring/record"
	"dynring/ring"
	"dynring/topology"
)

// One move shifts at most so much, so that joins, removals and purging soon get their turn.
const (
	maxMovedTablets = 256
	maxMovedBytes   = 1 << 30
	// moveChoices is how many of the most crowded points are tried for each tablet moved.
	moveChoices = 16
)

func orderedSpaces(m *topology.Map) []record.Space {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.Spaces)), func(name record.Space) bool { return !m.Spaces[name].Ordered() })
}

// planTablets returns the spaces whose tablets should change, as they should be. A table
// is first split, then merged, then spread, each step once the one before has nothing to do.
func planTablets(m *topology.Map, c census, limit int64) map[record.Space]topology.Space {
	p := planner{m: m, census: c, limit: limit}
	if !m.Moving() && !slices.ContainsFunc(m.Members, func(member topology.Member) bool { return !c.heard[member.ID] }) {
		p.moves, p.bytes = maxMovedTablets, maxMovedBytes
	}
	steps := []func(topology.Space) []topology.Tablet{p.callOff, p.split}
	if m.Restoring == 0 { // Otherwise small tablets are merely waiting for their rows.
		steps = append(steps, p.merge, p.spread)
	}
	plan := map[record.Space]topology.Space{}
	for _, name := range orderedSpaces(m) {
		space := m.Spaces[name]
		for _, step := range steps {
			next := space
			if next.Tablets = step(space); !next.PlacedLike(space) {
				plan[name] = next
				break
			}
		}
	}
	return plan
}

type planner struct {
	m      *topology.Map
	census census
	limit  int64
	// What may still be set moving. That is nothing while a move is under way, which would
	// have to start afresh, or while a member is away.
	moves int
	bytes int64
}

func (p *planner) mayMove() bool { return p.moves > 0 && p.bytes > 0 }

func (p *planner) move(t *topology.Tablet, to ring.Token, size tabletSize) {
	t.Next, p.moves, p.bytes = &to, p.moves-1, p.bytes-size.Bytes
}

// callOff ends the moves that wait for a node that is away, as they hold up all others.
func (p *planner) callOff(space topology.Space) []topology.Tablet {
	tablets := slices.Clone(space.Tablets)
	for i, t := range tablets {
		if t.Next == nil {
			continue
		}
		place := p.m.PlaceIn(space, t.Start)
		if slices.ContainsFunc(place.Next, func(id topology.NodeID) bool { return place.MustFetch(id) && !p.census.heard[id] }) {
			tablets[i].Next = nil
		}
	}
	return tablets
}

// split leaves the pieces where the whole was, so it moves no data.
func (p *planner) split(space topology.Space) (tablets []topology.Tablet) {
	for i, t := range space.Tablets {
		tablets = append(tablets, t)
		size, _ := p.census.of(space, i)
		for _, cut := range size.Cuts {
			if size.Bytes > p.limit && before(t.Start, cut) && before(cut, space.TabletEnd(i)) {
				t.Start = cut
				tablets = append(tablets, t)
			}
		}
	}
	return tablets
}

// merge joins runs of tablets that are small even together. Those with other owners than
// the first of their run move to its point beforehand.
func (p *planner) merge(space topology.Space) (tablets []topology.Tablet) {
	var first topology.Tablet
	run, together := p.limit, false // its bytes, and whether all so far have joined the first
	for i, t := range space.Tablets {
		size, known := p.census.of(space, i)
		if !known || t.Next != nil {
			size.Bytes = p.limit
		}
		switch run += size.Bytes; {
		case run >= p.limit/4:
			first, run, together = t, size.Bytes, true
		case !p.samePlace(space, first, t):
			if together = false; p.mayMove() {
				p.move(&t, first.Point, size)
			}
		case together:
			continue
		}
		tablets = append(tablets, t)
	}
	return tablets
}

func (p *planner) samePlace(space topology.Space, a, b topology.Tablet) bool {
	owners := func(t topology.Tablet) []topology.NodeID {
		return slices.Sorted(slices.Values(p.m.Ring().Owners(t.Point, space.N)))
	}
	return a.Point == b.Point || !p.m.Moving() && slices.Equal(owners(a), owners(b))
}

// spread moves tablets for as long as that evens out how many of them each node has.
func (p *planner) spread(space topology.Space) []topology.Tablet {
	tablets := slices.Clone(space.Tablets)
	// A tablet of unknown size may be about to merge.
	if !p.mayMove() || len(p.m.Members) <= space.N || !p.census.complete(space) {
		return tablets
	}
	b := newBalance(p.m.Ring(), space.N)
	movable := map[ring.Token][]int{}
	for i, t := range tablets {
		b.add(t.Point, 1)
		movable[t.Point] = append(movable[t.Point], i)
	}
	for p.mayMove() {
		from, to, ok := b.bestMove(slices.Sorted(maps.Keys(movable)))
		if !ok {
			break
		}
		i := movable[from][0]
		if movable[from] = movable[from][1:]; len(movable[from]) == 0 {
			delete(movable, from)
		}
		size, _ := p.census.of(space, i)
		p.move(&tablets[i], to, size)
		b.add(from, -1)
		b.add(to, 1)
	}
	return tablets
}

// balance counts a table's tablets on each node.
type balance struct {
	ring   *ring.Ring[topology.NodeID]
	n      int
	owners map[ring.Token][]topology.NodeID
	loads  map[topology.NodeID]int
}

func newBalance(r *topology.Ring, n int) *balance {
	return &balance{ring: r, n: n, owners: map[ring.Token][]topology.NodeID{}, loads: map[topology.NodeID]int{}}
}

func (b *balance) ownersOf(point ring.Token) []topology.NodeID {
	if b.owners[point] == nil {
		b.owners[point] = b.ring.Owners(point, b.n)
	}
	return b.owners[point]
}

func (b *balance) add(point ring.Token, tablets int) {
	for _, id := range b.ownersOf(point) {
		b.loads[id] += tablets
	}
}

func (b *balance) load(point ring.Token) (load int) {
	for _, id := range b.ownersOf(point) {
		load += b.loads[id]
	}
	return load
}

// bestMove finds the move that most lowers the sum of the squared loads. As each lowers
// it, moves come to an end.
func (b *balance) bestMove(points []ring.Token) (from, to ring.Token, ok bool) {
	slices.SortStableFunc(points, func(x, y ring.Token) int { return cmp.Compare(b.load(y), b.load(x)) })
	best, targets := 0, b.ring.Tokens()
	for _, source := range points[:min(len(points), moveChoices)] {
		b.add(source, -1)
		stay := b.load(source)
		for _, target := range targets {
			if gain := stay - b.load(target); gain > best {
				from, to, best = source, target, gain
			}
		}
		b.add(source, 1)
	}
	return from, to, best > 0
}
