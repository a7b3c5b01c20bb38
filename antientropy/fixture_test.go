package antientropy

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/quorum"
	"dynring/record"
	"dynring/ring"
	"dynring/storage"
	"dynring/topology"
	"dynring/transport"
	"dynring/transport/memnet"
)

// register is a model in which the later write wins. A state is its time, and then its
// value; one with no value is a tombstone.
type register struct{}

func state(at record.Time, size int) []byte {
	return append(binary.BigEndian.AppendUint64(nil, uint64(at)), make([]byte, size)...)
}

func (r register) Merge(a, b []byte, horizon record.Time) ([]byte, error) {
	if bytes.Compare(a, b) < 0 {
		a = b
	}
	if r.Due(a) < horizon {
		return nil, nil
	}
	return a, nil
}

func (register) Summary(state []byte) ([]byte, error) { return state, nil }

func (register) Due(state []byte) record.Time {
	if len(state) != 8 {
		return record.Never
	}
	return record.Time(binary.BigEndian.Uint64(state))
}

// world is some nodes with no ZAB and no gossip: the test decides on the map.
type world struct {
	t     *testing.T
	net   *memnet.Network
	nodes []*testNode

	mu sync.Mutex
	m  *topology.Map
}

type testNode struct {
	*Repairer
	w    *world
	id   topology.NodeID
	host *memnet.Host
	disk *storage.MemoryDisk
	stop func()
}

func addrOf(id topology.NodeID) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, byte(id)}), 1)
}

// inWorld runs a test on a cluster of so many members, with three copies of each record.
func inWorld(t *testing.T, members int, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, net: memnet.New(1, memnet.Route{Delay: 100 * time.Microsecond})}
		var founders []topology.Member
		for i := 1; i <= members; i++ {
			founders = append(founders, topology.Member{ID: topology.NodeID(i), Name: fmt.Sprint("n", i)})
		}
		w.m = topology.Found(1, 3, 3, founders)
		defer func() {
			for _, n := range w.nodes {
				n.stop()
			}
		}()
		for range members {
			w.addNode()
		}
		// The first passes, which follow each connection, end before the test begins.
		time.Sleep(3 * passGap)
		test(t, w)
	})
}

func (w *world) current() *topology.Map {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.m
}

func (w *world) addNode() *testNode {
	log := slog.New(slog.DiscardHandler)
	n := &testNode{w: w, id: topology.NodeID(len(w.nodes) + 1), disk: storage.NewMemoryDisk()}
	n.host = w.net.Host(addrOf(n.id).Addr())
	store, err := storage.Open(n.disk, storage.Config{CacheSize: 8 << 20, QueueSize: 64 << 20, Log: log})
	require.NoError(w.t, err)
	link, err := transport.Listen(transport.Config{
		Self: n.id, Network: n.host, Listen: addrOf(n.id), Timeout: time.Second, QueueSize: 64 << 20, Log: log,
		Address: func(id topology.NodeID) string { return addrOf(id).String() },
	})
	require.NoError(w.t, err)
	maps := &quorum.Maps{}
	catchUp := func(context.Context, topology.NodeID, uint64) error { n.install(); return nil }
	engine := quorum.New(quorum.Config{Self: n.id, Store: store, Transport: link, Maps: maps, CatchUp: catchUp, Timeout: time.Second, Log: log})
	engine.Register(record.KindBucket, register{})
	engine.Register(record.KindTable, register{})
	n.Repairer = New(Config{Self: n.id, Store: store, Transport: link, Maps: maps, Engine: engine, CatchUp: catchUp, Now: time.Now, Timeout: time.Second, Log: log})
	n.install()
	engine.Start()
	n.Start()
	link.SetCluster(1)
	for _, other := range w.nodes {
		link.Connect(other.id)
	}
	n.stop = sync.OnceFunc(func() { n.Close(); link.Close(); engine.Close(); store.Close() })
	w.nodes = append(w.nodes, n)
	return n
}

func (n *testNode) install() {
	n.w.mu.Lock()
	defer n.w.mu.Unlock()
	if n.cfg.Maps.Current() != n.w.m {
		n.cfg.Maps.Install(n.w.m)
	}
}

// change gives all nodes the next map.
func (w *world) change(edit func(*topology.Map)) *topology.Map {
	m, err := w.current().Edit(func(m *topology.Map) error { edit(m); return nil })
	require.NoError(w.t, err)
	w.mu.Lock()
	w.m = m
	w.mu.Unlock()
	for _, n := range w.nodes {
		n.install()
	}
	return m
}

// join starts a move towards a new node.
func (w *world) join() (*testNode, *topology.Map) {
	n := w.addNode()
	time.Sleep(time.Second)
	return n, w.change(func(m *topology.Map) {
		member := topology.Member{ID: n.id, Name: fmt.Sprint("n", n.id), State: topology.Joining}
		member.Tokens = m.ChooseTokens(member)
		m.Members = append(m.Members, member)
	})
}

func (w *world) declare(space record.Space, s topology.Space, shelves int) {
	w.change(func(m *topology.Map) {
		for range shelves {
			m.LastShelf++
			s.Shelves = append(s.Shelves, m.LastShelf)
		}
		m.Spaces[space] = s
	})
}

// spread merges records into all their owners.
func (w *world) spread(records ...record.Record) {
	for _, n := range w.nodes {
		n.write(slices.DeleteFunc(slices.Clone(records), func(r record.Record) bool { return !w.current().Place(r.Key).Includes(n.id) })...)
	}
}

// write merges records into this node alone.
func (n *testNode) write(records ...record.Record) {
	for part := range slices.Chunk(records, 100) {
		require.NoError(n.w.t, n.cfg.Engine.Merge(n.cfg.Maps.Current(), part))
	}
}

// contents returns the digest of each record, or 0 if it is damaged.
func (n *testNode) contents() map[string]uint64 {
	found := map[string]uint64{}
	n.cfg.Store.Scan(nil, nil, func(item storage.Item) bool {
		stored, _ := item.Load()
		found[string(item.Key)] = stored.Digest
		return true
	})
	return found
}

// share returns what contents should, were the node to have its part of the records.
func (n *testNode) share(records []record.Record) map[string]uint64 {
	m, latest, digests := n.w.current(), map[string][]byte{}, map[string]uint64{}
	for _, r := range records {
		latest[string(r.Key)], _ = register{}.Merge(latest[string(r.Key)], r.State, 0)
	}
	for key, state := range latest {
		if m.InUse(record.Key(key)) && m.Place(record.Key(key)).Includes(n.id) && (register{}).Due(state) >= m.Horizon {
			digests[key] = storage.Digest([]byte(key), state)
		}
	}
	return digests
}

func (n *testNode) fill(ctx context.Context, m *topology.Map) error {
	return n.Fill(ctx, m, func(float64, float64) {})
}

func hashedKey(space record.Space, shelf record.Shelf, i int) record.Key {
	name := fmt.Append(nil, i)
	return record.NewKey(space, shelf, ring.Hash(name).Position(), name)
}

var (
	bucket = record.NewSpace(record.KindBucket, "b")
	table  = record.NewSpace(record.KindTable, "t")
)

// sample returns records of the bucket, written at a time.
func sample(count int, at record.Time, size int) (records []record.Record) {
	for i := range count {
		records = append(records, record.Record{Key: hashedKey(bucket, 0, i), State: state(at, size)})
	}
	return records
}
