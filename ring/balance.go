package ring

import (
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// TokensPerNode trades balance against the size of the cluster map.
	TokensPerNode = 32
	candidates    = 64
	// maxReach bounds how many ranges a candidate is judged on. Only a token in a zone
	// far smaller than the others reaches further.
	maxReach = 64
)

// ChooseTokens returns tokens for a node that joins others in the given zone. Each is
// the best of a few random candidates at evening out what the nodes store with n copies.
// It avoids the tokens in taken too. The same arguments give the same tokens.
func ChooseTokens[ID comparable](others []Node[ID], zone string, n int, taken []Token, seed uint64) []Token {
	nodes := append(slices.Clone(others), Node[ID]{Zone: zone, Tokens: []Token{0}})
	r := New(nodes)
	// The placeholder has given the newcomer and its zone their numbers.
	at := slices.IndexFunc(r.points, func(p point) bool { return p.node == len(others) })
	newcomer := r.points[at]
	r.points = slices.Delete(r.points, at, at+1)
	if len(nodes) <= n {
		n = 1 // every node stores everything; an even spread serves the nodes that come later
	}
	b := balancer[ID]{ring: r, n: n, counts: make([]float64, len(nodes))}
	for i, other := range others {
		b.counts[i] = float64(len(other.Tokens))
	}

	random := rand.New(rand.NewPCG(seed, 0))
	var tokens []Token
	for len(tokens) < TokensPerNode {
		b.counts[newcomer.node]++
		loads, best, bestCost := r.loads(n), newcomer, math.Inf(1)
		for tried := 0; tried < candidates; {
			newcomer.token = CellEnd(random.IntN(Cells))
			if _, used := r.search(newcomer.token); used || slices.Contains(taken, newcomer.token) {
				continue
			}
			tried++
			if cost := b.cost(newcomer, loads); cost < bestCost {
				best, bestCost = newcomer, cost
			}
		}
		at, _ := r.search(best.token)
		r.points = slices.Insert(r.points, at, best)
		tokens = append(tokens, best.token)
	}
	slices.Sort(tokens)
	return tokens
}

type balancer[ID comparable] struct {
	ring   *Ring[ID]
	n      int
	counts []float64 // tokens by node
	loads  []float64 // scratch
	nodes  []int     // scratch
}

// cost says how uneven the ring would be with p in it. It is least when every node's
// load is in proportion to its tokens.
func (b *balancer[ID]) cost(p point, before []float64) (cost float64) {
	r := b.ring
	b.loads = append(b.loads[:0], before...)
	at, _ := r.search(p.token)

	// Only the ranges whose walk passes p change hands.
	r.points = slices.Insert(r.points, at, p)
	var widths []float64
	for back := 0; back < min(maxReach, len(r.points)); back++ {
		i := (at - back + len(r.points)) % len(r.points)
		var steps int
		if b.nodes, steps = r.walk(i, b.n, b.nodes[:0]); steps <= back {
			break
		}
		widths = append(widths, r.width(i))
		b.credit(widths[back])
	}
	r.points = slices.Delete(r.points, at, at+1)
	for back, width := range widths {
		b.nodes, _ = r.walk(at-back+len(r.points), b.n, b.nodes[:0])
		b.credit(-width)
	}

	for node, load := range b.loads {
		cost += load * load / b.counts[node]
	}
	return cost
}

func (b *balancer[ID]) credit(width float64) {
	for _, node := range b.nodes {
		b.loads[node] += width
	}
}
