package protocol_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	. "dynring/coordination/zab/protocol"
	"dynring/storage/disk"
	"dynring/topology"
)

// world runs real machines, codecs and stores on a network and disks of its own. Every pull,
// delivery, write and apply is a step, and the seed chooses among those that are possible.
type world struct {
	rng      *rand.Rand
	limits   Limits
	founders []topology.NodeID
	nodes    []*node
	ends     []*end
	cuts     map[[2]*node]bool // from, to: nothing arrives, for now
	steps    int64
	possible []step
	ledger
}

// violation is what a world panics with.
type violation string

func must(ok bool, format string, args ...any) {
	if !ok {
		panic(violation(fmt.Sprintf(format, args...)))
	}
}

func noError(err error) { must(err == nil, "%v", err) }

func newWorld(seed uint64, voters, observers int, limits Limits) *world {
	w := &world{rng: rand.New(rand.NewPCG(seed, 0)), limits: limits, cuts: map[[2]*node]bool{}, ledger: newLedger()}
	for i := range voters + observers {
		w.nodes = append(w.nodes, &node{world: w, id: topology.NodeID(i + 1), fs: disk.NewMem()})
	}
	w.founders = w.members()[:voters]
	w.voterSets = []voterSet{{voters: w.founders}}
	for _, n := range w.nodes {
		n.start()
	}
	return w
}

func (w *world) members() (ids []topology.NodeID) {
	for _, n := range w.nodes {
		ids = append(ids, n.id)
	}
	return ids
}

func (w *world) node(id topology.NodeID) *node {
	if i := slices.IndexFunc(w.nodes, func(n *node) bool { return n.id == id }); i >= 0 {
		return w.nodes[i]
	}
	return nil
}

// end is one end of a connection.
type end struct {
	owner    *node
	link     *Link
	peer     *end // nil while dialing
	inbox    [][]byte
	ready    bool // the machine may have something to send
	closed   bool
	broken   bool     // the network has lost the rest
	received [][]byte // chunks of a snapshot
	unworthy uint32   // an epoch that the peer has sought with too early a history
}

type step struct {
	run  func(step)
	node *node
	end  *end
}

// step takes one of the possible steps, and reports whether there was any.
func (w *world) step() bool {
	w.steps++
	w.possible = w.possible[:0]
	add := func(possible bool, run func(step), n *node, e *end) {
		if possible {
			w.possible = append(w.possible, step{run, n, e})
		}
	}
	for _, n := range w.nodes {
		if n.machine != nil && !n.paused {
			add(n.batch == nil && n.machine.HasWrite(), func(s step) { s.node.takeBatch() }, n, nil)
			add(n.batch != nil && !n.slowDisk && !n.writeFailed, func(s step) { s.node.writeBatch() }, n, nil)
			add(n.snapshot != nil && !n.slowDisk, func(s step) { s.node.writeSnapshot() }, n, nil)
			add(!n.slowApp && (len(n.events) > 0 || n.machine.HasEvents()), func(s step) { s.node.handleEvent() }, n, nil)
		}
	}
	w.ends = slices.DeleteFunc(w.ends, func(e *end) bool { return e.closed })
	for _, e := range w.ends {
		switch {
		case e.owner.paused:
		case e.peer == nil:
			to := w.node(e.link.Peer)
			add(to == nil || !to.paused && w.reaches(e.owner, to) && w.reaches(to, e.owner), func(s step) { s.end.dial() }, e.owner, e)
		default:
			add(e.ready, func(s step) { s.end.send() }, e.owner, e)
			add((len(e.inbox) > 0 || e.broken || e.peer.closed) && w.reaches(e.peer.owner, e.owner), func(s step) { s.end.receive() }, e.owner, e)
		}
	}
	if len(w.possible) == 0 {
		return false
	}
	s := w.possible[w.rng.IntN(len(w.possible))]
	s.run(s)
	s.node.attend()
	return true
}

func (w *world) reaches(from, to *node) bool { return len(w.cuts) == 0 || !w.cuts[[2]*node{from, to}] }

func (w *world) cut(a *node, others ...*node) {
	for _, b := range others {
		w.cuts[[2]*node{a, b}], w.cuts[[2]*node{b, a}] = true, true
	}
}

// drain steps until nothing is left to do without a tick.
func (w *world) drain() {
	for i := 0; w.step(); i++ {
		must(i < 100_000, "the nodes are busy for ever")
	}
}

// pass lets so many ticks go by.
func (w *world) pass(ticks int) {
	w.drain()
	for range ticks {
		for _, n := range w.nodes {
			n.tick()
		}
		w.drain()
	}
}

// settle lets time pass until the given nodes, or else all that run, serve under one of them.
func (w *world) settle(nodes ...*node) *node {
	if len(nodes) == 0 {
		nodes = slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return n.machine == nil })
	}
	w.drain()
	for range 10 * TimeoutTicks {
		leader := w.node(nodes[0].status.Leader)
		astray := func(n *node) bool {
			return n.status.Term == 0 || n.status.Leader != leader.id || n != leader && !slices.Contains(leader.status.CaughtUp, n.id)
		}
		if slices.Contains(nodes, leader) && !slices.ContainsFunc(nodes, astray) {
			return leader
		}
		w.pass(1)
	}
	report := "no leader emerges:"
	for _, n := range w.nodes {
		report += fmt.Sprintf("\n%d: applied %v, %+v", n.id, n.state.zxid, n.status)
	}
	panic(violation(report))
}

// heal ends every fault.
func (w *world) heal() {
	clear(w.cuts)
	for _, n := range w.nodes {
		n.paused, n.slowDisk, n.slowApp = false, false, false
		n.fs.SetFull(false)
		if n.machine == nil {
			n.start()
		}
	}
}

// converge heals the world, and demands that every node can write and ends with all that was
// ever applied anywhere.
func (w *world) converge() {
	w.heal()
	w.pass(TimeoutTicks + 1)
	for _, n := range w.nodes {
		w.settle()
		n.write(1)
	}
	w.settle()
	for _, n := range w.nodes {
		n.barrier()
		w.drain()
		must(len(n.barriers) == 0 && n.state == w.latest, "node %d ends at %v, not at %v", n.id, n.state, w.latest)
	}
}

func (e *end) dial() {
	w := e.owner.world
	if to := w.node(e.link.Peer); to != nil && to.machine != nil {
		if link := to.machine.Accept(e.owner.id); link != nil {
			e.peer = &end{owner: to, link: link, peer: e}
			e.ready, to.links[link], w.ends = true, e.peer, append(w.ends, e.peer)
			to.attend()
			return
		}
	}
	e.owner.machine.Drop(e.link)
}

func (e *end) send() {
	messages := e.owner.machine.Outgoing(e.link, nil)
	e.ready = len(messages) > 0
	for _, m := range messages {
		e.owner.checkSent(e, m)
		if m.Kind == KindSnapshot {
			noError(e.owner.store.Snapshots.Copy(make([]byte, 24), func(chunk []byte) error {
				e.transmit(Message{Kind: KindChunk, Entries: []Entry{{Data: chunk}}})
				return nil
			}))
		}
		e.transmit(m)
	}
}

func (e *end) transmit(m Message) {
	if !e.peer.broken {
		e.peer.inbox = append(e.peer.inbox, m.Append(nil))
	}
}

func (e *end) receive() {
	n := e.owner
	if len(e.inbox) == 0 {
		n.machine.Drop(e.link)
		return
	}
	m, err := DecodeMessage(e.inbox[0])
	noError(err)
	e.inbox = e.inbox[1:]
	if m.Kind == KindChunk {
		e.received = append(e.received, m.Entries[0].Data)
	}
	if m.Kind == KindSnapshot {
		chunks := e.received
		if e.received = nil; !n.storeSnapshot(chunks) {
			n.machine.Drop(e.link)
		}
	}
	n.machine.Receive(e.link, m)
	n.checkReceived(e, m)
}

// sever loses the connection after some of what is on its way.
func (e *end) sever() {
	if e.peer != nil {
		for _, side := range []*end{e, e.peer} {
			side.inbox, side.broken = side.inbox[:e.owner.rng.IntN(len(side.inbox)+1)], true
		}
	}
}
