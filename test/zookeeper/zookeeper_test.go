package zookeeper

import (
	"encoding/binary"
	"io"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"dynring/coordination/jute"
	"dynring/test/harness"
)

func TestHealthyCluster(t *testing.T) {
	t.Parallel()
	c := start(t, harness.Options{Flags: []string{"--min-session-timeout=2s"}})
	for name, test := range map[string]func(*testing.T, *harness.Cluster){
		"znodes":           znodes,
		"lock recipe":      lockRecipe,
		"session expiry":   sessionExpiry,
		"set watches":      setWatches,
		"session moved":    sessionMoved,
		"monitoring words": monitoringWords,
	} {
		t.Run(name, func(t *testing.T) { test(t, c) })
	}
}

func znodes(t *testing.T, c *harness.Cluster) {
	a, b := connect(t, c, c.Nodes[0], longSession), connect(t, c, c.Nodes[1], longSession)
	_, err := a.CreateContainer("/z", []byte("v0"), zk.FlagContainer, open)
	require.NoError(t, err)
	results, err := a.Multi(
		&zk.CheckVersionRequest{Path: "/z", Version: 0},
		&zk.SetDataRequest{Path: "/z", Data: []byte("v1"), Version: 0},
		&zk.CreateRequest{Path: "/z/n-", Acl: open, Flags: zk.FlagEphemeralSequential})
	require.NoError(t, err)
	require.Equal(t, "/z/n-0000000000", results[2].String)
	_, err = a.Multi(&zk.DeleteRequest{Path: "/z/n-0000000000", Version: -1}, &zk.CheckVersionRequest{Path: "/z", Version: 0})
	require.ErrorIs(t, err, zk.ErrBadVersion)

	require.True(t, b.exists(t, "/z/n-0000000000"))
	data, stat, err := b.Get("/z")
	require.NoError(t, err)
	require.Equal(t, "v1", string(data))
	require.Equal(t, stat.Mzxid, stat.Pzxid)
	require.WithinDuration(t, time.Now(), time.UnixMilli(stat.Mtime), harness.Patience)

	_, err = a.SetACL("/z", append(zk.DigestACL(zk.PermAll, "ann", "pw"), zk.ACL{Perms: zk.PermRead, Scheme: "ip", ID: "127.0.0.0/8"}), 0)
	require.NoError(t, err)
	_, err = b.Set("/z", nil, -1)
	require.ErrorIs(t, err, zk.ErrNoAuth)
	children, _, changed, err := b.ChildrenW("/z")
	require.NoError(t, err)
	require.Equal(t, []string{"n-0000000000"}, children)
	require.NoError(t, b.AddAuth("digest", []byte("ann:pw")))
	_, err = b.Set("/z", nil, -1)
	require.NoError(t, err)

	a.Close()
	require.Equal(t, zk.EventNodeChildrenChanged, receive(t, changed).Type)
}

// lockRecipe increments with no version check, so it loses an update if two hold the lock.
func lockRecipe(t *testing.T, c *harness.Cluster) {
	const rounds = 20
	first := connect(t, c, c.Nodes[0], longSession)
	first.create(t, "/counter", 0)
	var group errgroup.Group
	for _, n := range c.Nodes {
		worker := connect(t, c, n, longSession)
		for range rounds {
			group.Go(func() error {
				lock := zk.NewLock(worker.Conn, "/locks/counter", open)
				if err := lock.Lock(); err != nil {
					return err
				}
				data, _, err := worker.Get("/counter")
				if err != nil {
					return err
				}
				if _, err := worker.Set("/counter", append(data, '+'), -1); err != nil {
					return err
				}
				return lock.Unlock()
			})
		}
	}
	require.NoError(t, group.Wait())
	require.True(t, first.exists(t, "/counter"))
	data, _, err := first.Get("/counter")
	require.NoError(t, err)
	require.Len(t, data, rounds*len(c.Nodes))
}

func sessionExpiry(t *testing.T, c *harness.Cluster) {
	// The client gives a connection up after two thirds of its time-out, which a stall must not reach.
	observer, doomed := connect(t, c, c.Nodes[1], longSession), connect(t, c, c.Nodes[0], 7*time.Second)
	doomed.create(t, "/doomed", zk.FlagEphemeral)
	_, _, own, err := doomed.ExistsW("/never")
	require.NoError(t, err)
	require.True(t, observer.exists(t, "/doomed"))
	_, _, gone, err := observer.ExistsW("/doomed")
	require.NoError(t, err)

	doomed.route(nil).Close()
	require.Equal(t, zk.EventNodeDeleted, receive(t, gone).Type)
	doomed.route(c.Nodes[2])
	require.ErrorIs(t, receive(t, own).Err, zk.ErrSessionExpired)
}

func setWatches(t *testing.T, c *harness.Cluster) {
	roamer, writer := connect(t, c, c.Nodes[0], longSession), connect(t, c, c.Nodes[2], longSession)
	roamer.create(t, "/missed", 0)
	roamer.create(t, "/later", zk.FlagEphemeral)
	_, _, missed, err := roamer.GetW("/missed")
	require.NoError(t, err)
	_, _, later, err := roamer.GetW("/later")
	require.NoError(t, err)

	roamer.route(nil).Close()
	_, err = writer.Set("/missed", nil, -1)
	require.NoError(t, err)
	roamer.route(c.Nodes[1])
	require.Equal(t, zk.EventNodeDataChanged, receive(t, missed).Type)
	require.True(t, roamer.exists(t, "/later"))
	require.Empty(t, later)
	require.NoError(t, writer.Delete("/later", -1))
	require.Equal(t, zk.EventNodeDeleted, receive(t, later).Type)
}

// sessionMoved shakes hands by hand, since a client never has two connections at once.
func sessionMoved(t *testing.T, c *harness.Cluster) {
	greet := func(n *harness.Node, id int64, password []byte) (net.Conn, int64, []byte) {
		socket, err := c.DialZooKeeper("tcp", n.Addr("zookeeper"), harness.Patience)
		require.NoError(t, err)
		t.Cleanup(func() { socket.Close() })
		require.NoError(t, socket.SetDeadline(time.Now().Add(longSession/2)))
		greeting := jute.AppendCount(make([]byte, 12), int(longSession.Milliseconds()))
		_, err = socket.Write(jute.AppendBuffer(nil, jute.AppendBuffer(jute.AppendLong(greeting, id), password)))
		require.NoError(t, err)
		var reply struct {
			_, _, _  int32
			ID       int64
			_        int32
			Password [16]byte
		}
		require.NoError(t, binary.Read(socket, binary.BigEndian, &reply))
		return socket, reply.ID, reply.Password[:]
	}
	old, id, password := greet(c.Nodes[0], 0, nil)
	_, resumed, _ := greet(c.Nodes[1], id, password)
	require.Equal(t, id, resumed)
	_, err := old.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
}

func monitoringWords(t *testing.T, c *harness.Cluster) {
	addresses := c.Addrs("zookeeper")
	require.Equal(t, []bool{true, true, true}, zk.FLWRuok(addresses, harness.Patience))
	stats, ok := zk.FLWSrvr(addresses, harness.Patience)
	require.True(t, ok)
	require.ElementsMatch(t, []zk.Mode{zk.ModeLeader, zk.ModeFollower, zk.ModeFollower}, []zk.Mode{stats[0].Mode, stats[1].Mode, stats[2].Mode})
	settings, err := c.Nodes[0].Word("conf")
	require.NoError(t, err)
	require.Contains(t, settings, "minSessionTimeout=2000\n")

	cl := connect(t, c, c.Nodes[0], longSession)
	require.True(t, cl.exists(t, "/zookeeper/config"))
	clients, ok := zk.FLWCons(addresses[:1], harness.Patience)
	require.True(t, ok)
	var sessions []int64
	for _, client := range clients[0].Clients {
		sessions = append(sessions, client.SessionID)
	}
	require.Contains(t, sessions, cl.SessionID())
}

func TestSessionsOutliveTheLeaderAndARestartOfAll(t *testing.T) {
	t.Parallel()
	c := start(t, harness.Options{})
	leader, others := roles(t, c)
	near, far := connect(t, c, leader, longSession), connect(t, c, others[0], longSession)
	near.create(t, "/near", zk.FlagEphemeral)
	far.create(t, "/far", zk.FlagEphemeral)
	far.create(t, "/queue", 0)
	near.route(others[1])

	// The leader dies amid these writes. None may fail, be lost or run twice.
	const writers, each = 8, 50
	var group errgroup.Group
	for w := range writers {
		group.Go(func() error {
			for i := range each {
				if w == 0 && i == each/2 {
					leader.Kill()
				}
				if _, err := far.Create("/queue/"+strconv.Itoa(w)+"-", nil, zk.FlagSequence, open); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
	check := func() {
		for _, cl := range []*client{near, far} {
			require.NoError(t, harness.Await(func() error { _, err := cl.Sync("/"); return err }))
		}
		for path, owner := range map[string]*client{"/near": near, "/far": far} {
			_, stat, err := owner.Get(path)
			require.NoError(t, err)
			require.Equal(t, owner.SessionID(), stat.EphemeralOwner)
		}
		children, _, err := near.Children("/queue")
		require.NoError(t, err)
		require.Len(t, children, writers*each)
	}
	check()

	for _, n := range others {
		n.Kill()
	}
	require.NoError(t, c.Start())
	check()
}

func TestASecureNodeWantsTLSAndThePassword(t *testing.T) {
	t.Parallel()
	c := start(t, harness.Options{Nodes: 1, Secure: true})
	plain, err := net.Dial("tcp", c.Nodes[0].Addr("zookeeper"))
	require.NoError(t, err)
	defer plain.Close()
	_, err = io.WriteString(plain, "ruok\n")
	require.NoError(t, err)
	answer, _ := io.ReadAll(plain)
	require.NotContains(t, string(answer), "imok")
	require.ErrorIs(t, connect(t, c, c.Nodes[0], longSession).AddAuth("digest", []byte("admin:guess")), zk.ErrAuthFailed)

	cl := connect(t, c, c.Nodes[0], longSession)
	_, _, err = cl.Children("/")
	require.ErrorIs(t, err, zk.ErrNoAuth)
	require.NoError(t, cl.AddAuth("digest", []byte("admin:"+c.Credentials.Password)))
	cl.create(t, "/mine", zk.FlagEphemeral)

	cl.route(c.Nodes[0]).Close()
	require.NoError(t, harness.Await(func() error { _, _, err := cl.Get("/mine"); return err }), "the client logs in again by itself")
}
