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

	// tolerance is how far from its zone's mean a node may be before tokens are moved.
	tolerance   = 0.08
	maxAttempts = 400
)

// ChooseTokens returns tokens for a node that joins others in the given zone. Each is
// the best of a few random candidates at evening out what the nodes store with n copies.
// It avoids the tokens in taken too. The same arguments give the same tokens.
func ChooseTokens[ID comparable](others []Node[ID], zone string, n int, taken []Token, seed uint64) []Token {
	if len(others) < n {
		n = 1 // every node stores everything; an even spread serves the nodes that come later
	}
	b := newBalancer(append(slices.Clone(others), Node[ID]{Zone: zone}), n, taken, seed)
	for range TokensPerNode {
		b.counts[len(others)]++
		best, _ := b.bestPoint(len(others))
		b.insert(best)
	}
	return b.tokensOf(len(others))
}

// Rebalance returns each node's tokens, a few of them moved if that is what it takes to
// bring all near their zone's mean. A node that leaves hands its ranges to its neighbours,
// however much they have already.
func Rebalance[ID comparable](nodes []Node[ID], n int, taken []Token, seed uint64) [][]Token {
	b := newBalancer(nodes, n, taken, seed)
	for range maxAttempts {
		loads := b.ring.loads(n)
		node, off := b.ring.outlier(loads)
		if off < tolerance {
			break
		}
		tokens := b.tokensOf(node)
		at, _ := b.ring.search(tokens[b.random.IntN(len(tokens))])
		was := b.ring.points[at]
		b.ring.points = slices.Delete(b.ring.points, at, at+1)
		// Each token that moves takes data with it, so it must bring the node a good deal nearer.
		step := off / 4 * loads[node]
		if best, cost := b.bestPoint(node); cost < b.costOf(loads)-step*step/TokensPerNode {
			was = best
		}
		b.insert(was)
	}
	tokens := make([][]Token, len(nodes))
	for node := range nodes {
		tokens[node] = b.tokensOf(node)
	}
	return tokens
}

// outlier returns the node that is furthest from its zone's mean, and by what share.
func (r *Ring[ID]) outlier(loads []float64) (worst int, off float64) {
	sum, count := make([]float64, r.zones), make([]float64, r.zones)
	for node, zone := range r.zoneOf {
		sum[zone] += loads[node]
		count[zone]++
	}
	for node, zone := range r.zoneOf {
		if d := math.Abs(loads[node]*count[zone]/sum[zone] - 1); d > off {
			worst, off = node, d
		}
	}
	return worst, off
}

// Imbalance returns by what share the furthest node is from its zone's mean, at n copies.
func (r *Ring[ID]) Imbalance(n int) float64 {
	_, off := r.outlier(r.loads(n))
	return off
}

// balancer changes a ring of its own.
type balancer[ID comparable] struct {
	ring   *Ring[ID]
	n      int
	taken  []Token
	random *rand.Rand
	counts []float64 // tokens by node
	loads  []float64 // scratch
	nodes  []int     // scratch
}

func newBalancer[ID comparable](nodes []Node[ID], n int, taken []Token, seed uint64) *balancer[ID] {
	b := &balancer[ID]{ring: New(nodes), n: n, taken: taken, random: rand.New(rand.NewPCG(seed, 0))}
	for _, node := range nodes {
		b.counts = append(b.counts, float64(len(node.Tokens)))
	}
	return b
}

func (b *balancer[ID]) insert(p point) {
	at, _ := b.ring.search(p.token)
	b.ring.points = slices.Insert(b.ring.points, at, p)
}

func (b *balancer[ID]) tokensOf(node int) (tokens []Token) {
	for _, p := range b.ring.points {
		if p.node == node {
			tokens = append(tokens, p.token)
		}
	}
	return tokens
}

// bestPoint returns the best of a few random places for one more token of a node.
func (b *balancer[ID]) bestPoint(node int) (best point, bestCost float64) {
	loads := b.ring.loads(b.n)
	bestCost = math.Inf(1)
	for tried := 0; tried < candidates; {
		p := point{CellEnd(b.random.IntN(Cells)), node, b.ring.zoneOf[node]}
		if _, used := b.ring.search(p.token); used || slices.Contains(b.taken, p.token) {
			continue
		}
		tried++
		if cost := b.costWith(p, loads); cost < bestCost {
			best, bestCost = p, cost
		}
	}
	return best, bestCost
}

// costOf says how uneven loads are. It is least when each is in proportion to its node's tokens.
func (b *balancer[ID]) costOf(loads []float64) (cost float64) {
	for node, load := range loads {
		cost += load * load / b.counts[node]
	}
	return cost
}

// costWith returns the cost that the ring would have with p in it.
func (b *balancer[ID]) costWith(p point, before []float64) float64 {
	r := b.ring
	b.loads = append(b.loads[:0], before...)
	at, _ := r.search(p.token)

	// Only the ranges whose walk passes p change hands.
	r.points = slices.Insert(r.points, at, p)
	var widths []float64
	for back := range min(maxReach, len(r.points)) {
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
	return b.costOf(b.loads)
}

func (b *balancer[ID]) credit(width float64) {
	for _, node := range b.nodes {
		b.loads[node] += width
	}
}
