package zk

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"dynring/coordination"
	"dynring/coordination/coordtest"
	"dynring/coordination/tree"
)

func TestOneShotWatchesFireOnceAndBeforeTheReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := alone(t).connect()
		c.call(tree.NoNode, opExists, "/a", true)
		c.call(tree.NoNode, opGetData, "/b", true)
		require.Equal(t, []string{"created /a"}, c.events(tree.OpCreate, znode("/a", "", 0)))
		require.Empty(t, c.events(tree.OpCreate, znode("/b", "", 0)), "a failed getData sets no watch")

		c.ok(opGetData, "/a", true)
		c.ok(opExists, "/a", true)
		require.Empty(t, c.events(tree.OpSetData, "/a", "", 99))
		require.Equal(t, []string{"changed /a"}, c.events(tree.OpSetData, "/a", "", -1))
		require.Empty(t, c.events(tree.OpSetData, "/a", "", -1))

		c.ok(opGetChildren, "/", true)
		c.ok(opGetChildren, "/a", true)
		c.ok(opGetData, "/a", true)
		require.Equal(t, []string{"deleted /a", "children /"}, c.events(tree.OpDelete, "/a", -1))
	})
}

func TestAReplyPrecedesTheEventOfTheWatchItSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := listen(t, coordtest.Start(t, coordtest.Options{}).Followers()[0], "").connect()
		_, err := c.socket.Write(encode(frame(1, tree.OpCreate, znode("/a", "", 0)), frame(2, opGetData, "/a", true), frame(3, tree.OpDelete, "/a", -1)))
		require.NoError(t, err)
		require.Equal(t, []int32{1, 2, eventXid, 3}, []int32{c.next().xid, c.next().xid, c.next().xid, c.next().xid})
	})
}

func TestPersistentAndRecursiveWatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := alone(t)
		writer, persistent, recursive := p.connect(), p.connect(), p.connect()
		require.Equal(t, encode(0), persistent.ok(opAddWatch, "/a", 0).Rest())
		recursive.ok(opAddWatch, "/a", 1)
		recursive.ok(opAddWatch, "/a/b", 1)
		recursive.call(tree.NoNode, opExists, "/a", true)
		for _, path := range []string{"/a", "/ab", "/a/b", "/a/b/c"} {
			writer.ok(tree.OpCreate, znode(path, "", 0))
		}
		writer.ok(tree.OpCreate, "/a/private", "", 1, int(tree.AllRights), "digest", "someone:else", 0)
		writer.ok(tree.OpSetData, "/a", "", -1)
		writer.ok(tree.OpDelete, "/a/b/c", -1)
		require.Equal(t, []string{"created /a", "children /a", "children /a", "changed /a"}, persistent.events(opSync, "/"))
		require.Equal(t, []string{"created /a", "created /a/b", "created /a/b/c", "changed /a", "deleted /a/b/c"}, recursive.events(opSync, "/"))

		recursive.ok(opGetChildren, "/a", true)
		recursive.call(tree.NoWatcher, opCheckWatches, "/a", 2)
		recursive.ok(opCheckWatches, "/a", 5)
		recursive.ok(opRemoveWatches, "/a", 5)
		recursive.call(tree.NoWatcher, opRemoveWatches, "/a", 5)
		require.Equal(t, []string{"children /a"}, recursive.events(tree.OpCreate, znode("/a/d", "", 0)))
	})
}

func TestAConnectionWithTooManyWatchesIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := alone(t)
		c := p.connect()
		c.ok(opPing)
		long := strings.Repeat("/", 1<<20)
		p.Service.Read(func(v coordination.View) {
			for long != "" {
				if v.Watch(p.connections()[0], long, coordination.WatchData) {
					long = long[1:]
				} else {
					long = long[:len(long)/2]
				}
			}
		})
		c.send(opExists, "/one more", true)
		c.next()
		c.requireHangUp()
		require.Zero(t, p.Service.Stats().Watches)
	})
}

func TestSetWatchesFiresWhatWasMissedAndKeepsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := alone(t)
		c := p.connect()
		var seen int64
		for _, path := range []string{"/same", "/changed", "/deleted", "/parent"} {
			seen = c.ok(tree.OpCreate, znode(path, "", 0)).zxid
		}
		c.ok(tree.OpSetData, "/changed", "", -1)
		c.ok(tree.OpDelete, "/deleted", -1)
		c.ok(tree.OpCreate, znode("/parent/new", "", 0))

		c = p.resume(c.session)
		require.ElementsMatch(t, []string{"changed /changed", "deleted /deleted", "created /parent/new", "children /parent"},
			c.events(opSetWatches2, seen, []string{"/same", "/changed", "/deleted"}, []string{"/parent/new", "/absent"},
				[]string{"/parent", "/changed"}, 0, []string{"/parent"}))
		require.Equal(t, []string{"changed /same", "created /absent", "children /changed", "deleted /parent/new"},
			c.events(tree.OpMulti, step(tree.OpSetData, "/same", "", -1), step(tree.OpSetData, "/changed", "", -1), step(tree.OpCreate, znode("/absent", "", 0)),
				step(tree.OpCreate, znode("/changed/child", "", 0)), step(tree.OpDelete, "/parent/new", -1), lastStep()))
	})
}
