package antientropy

import (
	"iter"

	"dynring/ring"
)

const blockSize = 256

// grid has a leaf for each cell of the ring, in blocks that are made on first use.
type grid [ring.Cells / blockSize]*block

type block struct {
	total tally // its due is not kept up
	cells [blockSize]tally
}

func (g *grid) add(cell int, change tally) {
	b := g[cell/blockSize]
	if b == nil {
		b = &block{}
		for i := range b.cells {
			b.cells[i] = nothing
		}
		g[cell/blockSize] = b
	}
	b.total.add(change)
	b.cells[cell%blockSize].add(change)
}

// tally sums up the cells [first, end).
func (g *grid) tally(first, end int) tally {
	total := nothing
	for first < end {
		b, stop := g[first/blockSize], min(end, (first/blockSize+1)*blockSize)
		switch {
		case b == nil:
		case stop-first == blockSize:
			total.add(b.total)
		default:
			for _, leaf := range b.cells[first%blockSize:][:stop-first] {
				total.add(leaf)
			}
		}
		first = stop
	}
	return total
}

// all visits the cells that may be in use. A nil grid has none.
func (g *grid) all() iter.Seq2[int, *tally] {
	return func(yield func(int, *tally) bool) {
		for i := 0; g != nil && i < len(g); i++ {
			for j := 0; g[i] != nil && j < blockSize; j++ {
				if !yield(i*blockSize+j, &g[i].cells[j]) {
					return
				}
			}
		}
	}
}

// merge adds each cell of another grid, as convert gives it.
func (g *grid) merge(o *grid, convert func(tally) tally) {
	for cell, leaf := range o.all() {
		g.add(cell, convert(*leaf))
	}
}
