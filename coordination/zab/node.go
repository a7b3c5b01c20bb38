package zab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"dynring/coordination/zab/protocol"
	"dynring/coordination/zab/store"
	"dynring/topology"
	"dynring/wait"
)

// Node is one member of the group.
//
// Whichever goroutine has news steps the machine under the lock, and wakes those for which
// that made work: the log's writer, the applier, and a sender for each connection.
type Node struct {
	config Config
	store  store.Store
	ctx    context.Context // ends when the node stops
	stop   context.CancelFunc
	failed chan error

	workers   sync.WaitGroup
	wakeLog   wait.Signal
	wakeApply wait.Signal
	close     func() error

	status  atomic.Pointer[Status] // changed under mu, by the applier
	applied atomic.Uint64

	mu          sync.Mutex
	machine     *protocol.Machine
	connections map[*protocol.Link]*connection
	requests    requests
	problems    problems
}

// Open loads the folder, applies what is known to be committed, and starts looking for a
// leader. Callbacks may run before it returns.
func Open(c Config) (*Node, error) {
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, DefaultElectionTimeout)
	if err := c.validate(); err != nil {
		return nil, err
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.Log == nil {
		c.Log = slog.New(slog.DiscardHandler)
	}
	n := &Node{
		config: c, failed: make(chan error, 1), wakeLog: wait.NewSignal(), wakeApply: wait.NewSignal(),
		connections: map[*protocol.Link]*connection{},
	}
	n.status.Store(&Status{})
	n.close = sync.OnceValue(n.shutDown)
	stored, err := n.load()
	if err != nil {
		return nil, fmt.Errorf("open the coordination log: %w", err)
	}
	limits := protocol.DefaultLimits()
	limits.Snapshot = cmp.Or(c.SnapshotBytes, limits.Snapshot)
	now := func() int64 { return c.Now().UnixMilli() }
	n.machine = protocol.New(protocol.Config{ID: c.ID, Peers: c.Peers, Now: now, Limits: limits}, stored)
	n.ctx, n.stop = context.WithCancel(context.Background())

	a := &applier{Node: n}
	a.runOnce()
	n.workers.Go(a.run)
	n.workers.Go(n.writeLog)
	n.workers.Go(n.tick)
	return n, nil
}

func (c Config) validate() error {
	switch {
	case c.ID == 0 || c.FS == nil || c.App == nil || c.Dial == nil:
		return errors.New("a ZAB node needs an ID, an FS, an App and a Dial")
	case c.ElectionTimeout < MinElectionTimeout:
		return fmt.Errorf("the election time-out is %v, and must be at least %v", c.ElectionTimeout, MinElectionTimeout)
	case c.SnapshotBytes < 0:
		return errors.New("the bytes between snapshots must not be negative")
	}
	return nil
}

// load opens the store, founds the group if that is due, and restores the snapshot.
func (n *Node) load() (stored protocol.Stored, err error) {
	if n.store, stored, err = store.Open(n.config.FS, storeOptions(n.config.SnapshotBytes)); err != nil {
		return stored, err
	}
	switch {
	case stored.Snapshot.Zxid != 0:
		err = n.restore()
	case stored.Last() == 0 && slices.Contains(n.config.Voters, n.config.ID):
		founding := protocol.Founding(n.config.Voters)
		founding.Epoch = stored.Epoch
		stored.Commit, stored.Entries = founding.Commit, founding.Entries
		err = n.store.Log.Append(founding)
	}
	if err != nil {
		err = errors.Join(err, n.store.Log.Close())
	}
	return stored, err
}

// storeOptions keeps segments a small part of the log, so that a snapshot frees most of it.
func storeOptions(snapshotBytes int64) store.Options {
	o := store.DefaultOptions()
	if snapshotBytes > 0 {
		o.SegmentBytes = min(o.SegmentBytes, snapshotBytes/4)
		o.AheadBytes = min(o.AheadBytes, o.SegmentBytes/16)
	}
	return o
}

// Close stops the node. Pending callbacks get an error first, and none runs after it returns.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	n.mu.Lock()
	n.stop() // under the lock, so that nobody adds a worker from here on
	n.mu.Unlock()
	n.workers.Wait()
	return n.store.Log.Close()
}

// Failed delivers the reason if the node has stopped by itself. It must still be closed.
func (n *Node) Failed() <-chan error { return n.failed }

// Status returns the node's status, as OnStatus last saw it.
func (n *Node) Status() Status {
	s := *n.status.Load()
	s.Applied = Zxid(n.applied.Load())
	return s
}

// SetPeers names all the members; this node may be among them. Any other node is cut off and
// ignored, unless it is a voter.
func (n *Node) SetPeers(ids []topology.NodeID) {
	n.mu.Lock()
	defer n.unlock()
	n.machine.SetPeers(ids)
}

// unlock hands out the work that the machine has made, and releases the lock.
func (n *Node) unlock() {
	defer n.mu.Unlock()
	if n.ctx.Err() != nil {
		return
	}
	if n.machine.HasWrite() {
		n.wakeLog.Raise()
	}
	for _, link := range n.machine.Changed() {
		n.attend(link)
	}
	if n.machine.HasEvents() {
		n.wakeApply.Raise()
	}
}

// step runs f under the lock.
func (n *Node) step(f func()) {
	n.mu.Lock()
	defer n.unlock()
	f()
}

func (n *Node) heartbeat() time.Duration { return n.config.ElectionTimeout / protocol.TimeoutTicks }

func (n *Node) tick() {
	for n.sleep(n.heartbeat()) {
		n.step(n.machine.Tick)
	}
}

// sleep reports whether the node is still running.
func (n *Node) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-n.ctx.Done():
		return false
	}
}

// await reports whether the signal came before the context ended. It then lets whatever else
// is runnable add to the batch, which saves system calls under load and costs nothing at rest.
func await(ctx context.Context, s wait.Signal) bool {
	select {
	case <-s:
		runtime.Gosched()
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
