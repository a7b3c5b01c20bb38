package antientropy

import (
	"bytes"
	"cmp"
	"maps"
	"math/bits"
	"slices"

	"dynring/record"
	"dynring/ring"
	"dynring/topology"
)

// fanOut is how many parts a region that differs is split into.
const fanOut = 16

// region is a node of the Merkle tree: the cells [first, end) in all the hashed spaces of a
// class, or else the keys [lower, upper) of one space.
type region struct {
	class        class
	first, end   int
	lower, upper []byte
}

func (r region) space() record.Space { return record.Key(r.lower).Space() }

// placed is a region that has the same owners throughout.
type placed struct {
	region
	topology.Placement
	// unhashed marks the keys of a hashed space whose N is changing. It shares its hashes
	// with spaces that stay where they are, so its records are compared one by one.
	unhashed bool
}

// regionsOf cuts up all that the cluster stores, and keeps the parts whose placement it wants.
func regionsOf(m *topology.Map, want func(topology.Placement) bool) (regions []placed) {
	classes := []class{class(m.N)}
	for _, name := range slices.Sorted(maps.Keys(m.Spaces)) {
		s := m.Spaces[name]
		c := classOf(s)
		if c != ordered && !slices.Contains(classes, c) {
			classes = append(classes, c)
		}
		if c != ordered && s.NextN == 0 {
			continue
		}
		for _, span := range m.Spans(s) {
			for _, shelf := range s.Shelves {
				if want(span.Placement) {
					lower, upper := record.Bounds(name, shelf, span.Start, span.End)
					regions = append(regions, placed{region{lower: lower, upper: upper}, span.Placement, c != ordered})
				}
			}
		}
	}
	for _, c := range classes {
		for _, span := range m.Spans(topology.Space{N: int(c)}) {
			r := region{class: c, first: ring.TokenOf(span.Start).Cell(), end: ring.Cells}
			if span.End != nil {
				r.end = ring.TokenOf(span.End).Cell()
			}
			if want(span.Placement) {
				regions = append(regions, placed{region: r, Placement: span.Placement})
			}
		}
	}
	return regions
}

// joined sorts regions, and makes one of those that touch.
func joined(regions []region) (result []region) {
	slices.SortFunc(regions, func(a, b region) int {
		return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(a.first, b.first), bytes.Compare(a.lower, b.lower))
	})
	for _, r := range regions {
		if len(result) > 0 {
			last := &result[len(result)-1]
			if last.class == r.class && last.end == r.first && bytes.Equal(last.upper, r.lower) && (r.class != ordered || last.space() == r.space()) {
				last.end, last.upper = r.end, r.upper
				continue
			}
		}
		result = append(result, r)
	}
	return result
}

// selection is what one walk over the store visits: the keys in [lower, upper) and, unless
// the class is ordered, only those of that class in the given cells. A nil upper is no bound.
type selection struct {
	lower, upper []byte
	class        class
	cells        cellSet
}

var firstKey = []byte{0}

// selections covers regions with as few walks as it can: all the cells of a class take one,
// since each must visit every shelf.
func selections(regions []region) (result []selection) {
	for _, r := range joined(regions) {
		if r.class == ordered {
			result = append(result, selection{lower: r.lower, upper: r.upper})
			continue
		}
		if len(result) == 0 || result[len(result)-1].class != r.class {
			result = append(result, selection{lower: firstKey, class: r.class, cells: make(cellSet, cellSetSize)})
		}
		for cell := r.first; cell < r.end; cell++ {
			result[len(result)-1].cells[cell/8] |= 1 << (cell % 8)
		}
	}
	return result
}

// filter picks the selection's keys on the shelves in use.
func (s selection) filter(m *topology.Map) filter {
	return func(key record.Key) []byte {
		space := m.Space(key.Space())
		if !slices.Contains(space.Shelves, key.Shelf()) || s.class != ordered && s.class != classOf(space) {
			return shelfEnd(key)
		}
		if s.class == ordered {
			return nil
		}
		cell := cellOf(key)
		switch next := s.cells.next(cell); next {
		case cell:
			return nil
		case ring.Cells:
			return shelfEnd(key)
		default:
			return record.NewKey(key.Space(), key.Shelf(), (ring.CellEnd(next-1) + 1).Position())
		}
	}
}

func shelfEnd(key record.Key) []byte { return record.PrefixEnd(key[:len(key)-len(key.Position())]) }

// cellSet has a bit for each cell of the ring.
type cellSet []byte

const cellSetSize = ring.Cells / 8

// next returns the first cell of the set from a given one on, or ring.Cells.
func (s cellSet) next(cell int) int {
	if rest := s[cell/8] >> (cell % 8); rest != 0 {
		return cell + bits.TrailingZeros8(rest)
	}
	for i := cell/8 + 1; i < len(s); i++ {
		if s[i] != 0 {
			return 8*i + bits.TrailingZeros8(s[i])
		}
	}
	return ring.Cells
}
