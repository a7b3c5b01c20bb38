package zk

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/coordination"
	"dynring/coordination/coordtest"
	"dynring/coordination/tree"
)

func TestHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := alone(t)
		require.Len(t, <-p.rawClient(greet(0, tree.Session{})).frames, 36)
		require.Len(t, <-p.rawClient(encode(greet(0, tree.Session{}), false)).frames, 37)
		require.Equal(t, 4*time.Second, p.resume(tree.Session{Timeout: -time.Second}).session.Timeout)

		first := p.connect()
		require.Equal(t, 40*time.Second, first.session.Timeout)
		forged := first.session
		forged.Password[3]++
		refused := p.resume(forged)
		require.Zero(t, refused.session)
		refused.requireHangUp()

		p.rawClient(greet(first.ok(opExists, "/", false).zxid+1, first.session)).requireHangUp()
		p.rawClient(encode(1, greet(0, tree.Session{})[4:])).requireHangUp()
		p.rawClient(encode(0, 0)).requireHangUp()

		second := p.resume(first.session)
		require.Equal(t, first.session, second.session)
		first.requireHangUp()
		second.ok(coordination.OpCloseSession)
		second.requireHangUp()
		require.Zero(t, p.resume(first.session).session)
	})
}

func TestWithoutAQuorumClientsAreSentAwayButNotExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := coordtest.Start(t, coordtest.Options{})
		lonely := g.Followers()[0]
		p := listen(t, lonely, "")
		c := p.connect()
		lonely.Freeze()
		c.send(tree.OpCreate, znode("/a", "", 0))
		c.requireHangUp()
		p.rawClient(greet(0, tree.Session{ID: 99})).requireHangUp()
		require.Contains(t, p.word("srvr"), "not currently serving")
	})
}

func TestPipelinedReadsSeeEarlierWritesAndNoLaterOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := listen(t, coordtest.Start(t, coordtest.Options{}).Followers()[0], "").connect()
		c.ok(tree.OpCreate, znode("/a", "", 0))
		var burst []byte
		for i := range 300 {
			burst = encode(burst, frame(4*i, tree.OpSetData, "/a", fmt.Sprint(i), -1), frame(4*i+1, opGetData, "/a", false),
				frame(4*i+2, tree.OpDelete, "cut short"), frame(4*i+3, opSync, "/any"))
		}
		_, err := c.socket.Write(burst)
		require.NoError(t, err)
		var zxid int64
		for i := range 1200 {
			m := c.next()
			require.EqualValues(t, i, m.xid)
			require.GreaterOrEqual(t, m.zxid, zxid)
			switch zxid = m.zxid; i % 4 {
			case 1:
				require.Equal(t, fmt.Sprint(i/4), m.Text())
			case 2:
				require.Equal(t, tree.Malformed, m.code)
			case 3:
				require.Equal(t, "/any", m.Text())
			}
		}
	})
}

func TestMultiReplies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := alone(t).connect()
		require.Equal(t, lastStep(), c.ok(tree.OpMulti, lastStep()).Rest())

		failure := func(code tree.Code) []byte { return encode(-1, false, int(code), int(code)) }
		m := c.ok(tree.OpMulti, step(tree.OpCreate, znode("/a", "", 0)), step(tree.OpCheck, "/a", 7), step(tree.OpDelete, "/a", -1), lastStep())
		require.Equal(t, encode(failure(tree.OK), failure(tree.BadVersion), failure(tree.NotAttempted), lastStep()), m.Rest())

		m = c.ok(tree.OpMulti, step(tree.OpCreate, znode("/a", "x", 0)), step(tree.OpCreateContainer, znode("/a/c", "", tree.Container)), lastStep())
		stat := c.ok(opExists, "/a/c", false).Rest()
		require.Equal(t, encode(1, false, 0, "/a", 15, false, 0, "/a/c", stat, lastStep()), m.Rest())

		m = c.ok(opMultiRead, step(opGetData, "/missing", false), step(opGetChildren, "/a", false), step(opGetData, "/a/c", false), lastStep())
		require.Equal(t, encode(failure(tree.NoNode), 8, false, 0, []string{"c"}, 4, false, 0, "", stat, lastStep()), m.Rest())
	})
}

func TestQueriesAboutTheSessionAndTheTree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := alone(t)
		c := p.connect()
		c.ok(opAuth, 0, "digest", "ann:password")
		c.ok(tree.OpCreate, znode("/a", "", tree.Persistent))
		c.ok(tree.OpCreate, znode("/a/mine", "", tree.Ephemeral))
		c.ok(tree.OpCreate, znode("/b", "", tree.Ephemeral))
		p.connect().ok(tree.OpCreate, znode("/a/theirs", "", tree.Ephemeral))
		require.Equal(t, encode([]string{"/a/mine"}), c.ok(opGetEphemerals, "/a").Rest())
		require.Equal(t, encode(2), c.ok(opCountChildren, "/a").Rest())
		require.Contains(t, string(c.ok(opWhoAmI).Rest()), string(encode("digest", "ann")))
	})
}

func TestBadRequestsGetTheirCodeAndChangeNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := alone(t)
		c := p.connect()
		before := p.Service.Stats()
		for _, op := range []tree.OpCode{1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 14, 15, 17, 18, 19, 21, 22, 101, 103, 104, 105, 106} {
			c.call(tree.Malformed, op)
			c.call(tree.Malformed, op, 1<<31-1, true)
		}
		c.call(tree.Malformed, tree.OpMulti, step(tree.OpCreate, znode("/a", "", 0)))
		c.call(tree.Malformed, tree.OpMulti, step(tree.OpCreate, znode("/a", "", 0)), step(opGetData, "/a", false), lastStep())
		c.call(tree.Malformed, opMultiRead, step(opGetData, "/", true), step(tree.OpDelete, "/a", -1), lastStep())
		c.call(tree.BadArguments, opAddWatch, "/a", 2)
		c.call(tree.BadArguments, opAddWatch, "a", 0)
		c.call(tree.NoNode, opGetData, "//", true)
		c.call(tree.NoReconfig, opReconfig)
		require.Equal(t, before, p.Service.Stats())
		c.call(tree.Unimplemented, tree.OpCreateTTL, znode("/a", "", 5), int64(1000))
		c.call(tree.Unimplemented, 9999)
		c.requireHangUp()

		c = p.connect()
		c.call(tree.AuthFailed, opAuth, 0, "kerberos", "x")
		c.requireHangUp()
		p.connect().call(tree.AuthFailed, opAuth, 0, "digest", strings.Repeat("x", maxUserBytes+1)+":password")
		c = p.connect()
		for i := range maxLogins {
			c.ok(opAuth, 0, "digest", fmt.Sprint(i, ":password"))
		}
		c.call(tree.AuthFailed, opAuth, 0, "digest", "one:more")
	})
}

func TestTheFrameLimitIsZooKeepers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := alone(t).connect()
		data := strings.Repeat("x", 1_048_575-8-len(znode("/a", "", 0)))
		c.ok(tree.OpCreate, znode("/a", data, 0))
		require.Equal(t, data, c.ok(opGetData, "/a", false).Text())
		c.call(tree.BadArguments, opMultiRead, []byte(strings.Repeat(string(step(opGetData, "/a", false)), 100)), lastStep())
		c.send(tree.OpCreate, znode("/b", data+"x", 0))
		c.requireHangUp()
	})
}

func TestAStrangerLearnsAndChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := listen(t, coordtest.Start(t, coordtest.Options{Nodes: 1}).Leader(), "sesame")
		before := p.Service.Stats()
		c := p.connect()
		c.ok(opAuth, 0, "digest", "alice:sesame")
		require.Zero(t, c.ok(opPing).zxid)
		c.call(tree.NoAuth, opExists, "/", true)
		c.call(tree.NoAuth, tree.OpCreate, znode("/a", strings.Repeat("x", 100_000), 0))
		c.call(tree.NoAuth, opSetWatches, int64(0), []string{"/"}, 0, 0)
		c.call(tree.NoAuth, opSync, "/")
		wrong, silent := p.connect(), p.connect()
		wrong.call(tree.AuthFailed, opAuth, 0, "digest", "admin:sesam")
		wrong.requireHangUp()
		require.Equal(t, "imok", p.word("ruok"))
		require.Contains(t, p.word("mntr"), "admin password")
		require.Equal(t, before, p.Service.Stats())

		c.ok(opAuth, 0, "digest", "admin:sesame")
		c.ok(tree.OpCreate, znode("/a", "", tree.Ephemeral))
		p.resume(c.session).ok(coordination.OpCloseSession)
		c.ok(opExists, "/a", false)
		c = p.resume(c.session)
		c.call(tree.NoAuth, opExists, "/a", false)
		c.ok(opAuth, 0, "digest", "admin:sesame")
		for range 3 {
			time.Sleep(loginTimeout / 2)
			c.ok(opExists, "/a", false)
		}
		silent.requireHangUp()
	})
}

func TestAClientThatDoesNotReadHoldsUpOnlyItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := alone(t)
		other := p.connect()
		other.ok(tree.OpCreate, znode("/big", strings.Repeat("x", 100_000), 0))
		mute := p.dial()
		go func() {
			_, _ = mute.Write(frame(greet(0, tree.Session{})))
			_, _ = io.ReadFull(mute, make([]byte, 40))
			_, _ = mute.Write([]byte(strings.Repeat(string(frame(1, opGetData, "/big", true)), 10_000)))
		}()
		time.Sleep(time.Second)
		require.Less(t, p.traffic().received, int64(10), "its requests wait in its socket")
		other.ok(tree.OpSetData, "/big", "", -1)
		require.Len(t, p.connections(), 2)
		time.Sleep(10 * time.Second)
		require.Len(t, p.connections(), 1, "it goes with its session")
	})
}

func (p *port) word(word string) string {
	socket := p.dial()
	_, err := io.WriteString(socket, word+"\n")
	require.NoError(p.t, err)
	text, err := io.ReadAll(socket)
	require.NoError(p.t, err)
	return string(text)
}

func TestFourLetterWords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := coordtest.Start(t, coordtest.Options{})
		p := listen(t, g.Leader(), "")
		c := p.connect()
		c.ok(tree.OpCreate, znode("/a", "", tree.Ephemeral))
		c.ok(opGetData, "/a", true)
		for word, want := range map[string][]string{
			"isro": {"rw"},
			"srvr": {"Mode: leader\n", "Node count: 8\n", "Received: 2\n"},
			"stat": {"Clients:\n", "recved=2", "Mode: leader\n"},
			"cons": {fmt.Sprintf("sid=%#x", c.session.ID)},
			"mntr": {"zk_server_state\tleader\n", "zk_ephemerals_count\t1\n", "zk_watch_count\t1\n", "zk_synced_followers\t2\n"},
			"envi": {"zookeeper.version=3.9"},
			"conf": {"maxSessionTimeout=40000\n"},
			"wchs": {"1 connections watching 1 paths"},
		} {
			for _, part := range want {
				require.Contains(t, p.word(word), part)
			}
		}
		require.Empty(t, p.word("GET "))
	})
}

// FuzzFrames sends any bytes after a handshake. The server must live, and forget the client.
func FuzzFrames(f *testing.F) {
	f.Add(encode(frame(1, tree.OpCreate, znode("/a", "x", 3)), frame(2, opGetChildren2, "/", true), frame(3, opAddWatch, "/", 1)))
	f.Add(encode(frame(1, opAuth, 0, "digest", "a:b"), frame(2, tree.OpSetACL, "/", 1, 31, "auth", "", -1), frame(3, opGetACL, "/"), frame(4, opWhoAmI)))
	f.Add(encode(frame(1, tree.OpMulti, step(tree.OpCreate2, znode("/a", "", 4)), step(tree.OpSetData, "/a", "", 0), lastStep()), frame(2, opSync, "/")))
	f.Add(encode(frame(1, opSetWatches2, int64(0), []string{"/a"}, []string{"/"}, 0, []string{"/"}, 0), frame(2, opRemoveWatches, "/", 3)))
	f.Add(encode(frame(1, opMultiRead, step(opGetData, "/", true), lastStep()), frame(2, coordination.OpCloseSession), frame(3, opPing)))
	f.Fuzz(func(t *testing.T, stream []byte) {
		synctest.Test(t, func(t *testing.T) {
			p := alone(t)
			c := p.connect()
			go func() {
				for range c.frames {
				}
			}()
			_, _ = c.socket.Write(stream)
			synctest.Wait()
			c.socket.Close()
			synctest.Wait()
			require.Zero(t, p.Service.Stats().Watches)
			require.Empty(t, p.connections())
			p.connect().ok(opSync, "/")
		})
	})
}
