package tree

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var open = []Grant{{AllRights, "world", "anyone"}}

// client runs requests on a tree, one zxid each, as session 1.
type client struct {
	*Tree
	caller Caller
	events []string // of the last request
}

func newClient() *client {
	c := &client{Tree: New(), caller: Caller{IP: netip.MustParseAddr("10.1.2.3")}}
	c.begin().PutSession(Session{ID: 1})
	return c
}

func (c *client) begin() *Txn { return c.Begin(c.Zxid()+1, 1000*(c.Zxid()+1)) }

func (c *client) multi(ops ...Op) []Result {
	txn := c.begin()
	results := slices.Clone(txn.Execute(1, &c.caller, ops))
	c.events = nil
	for _, e := range txn.Events() {
		c.events = append(c.events, fmt.Sprint(e.Type, " ", e.Path))
	}
	return results
}

func (c *client) do(op Op) Result { return c.multi(op)[0] }

func (c *client) must(t *testing.T, ops ...Op) {
	t.Helper()
	for _, op := range ops {
		require.Equal(t, OK, c.do(op).Code, op)
	}
}

func create(path string, mode Mode) Op {
	return Op{Code: OpCreate, Path: path, Grants: open, Mode: mode}
}
func guarded(path string, grants ...Grant) Op { return Op{Code: OpCreate, Path: path, Grants: grants} }
func remove(path string, version int32) Op    { return Op{Code: OpDelete, Path: path, Version: version} }
func set(path, data string, version int32) Op {
	return Op{Code: OpSetData, Path: path, Data: []byte(data), Version: version}
}

func TestStatFollowsChanges(t *testing.T) {
	c := newClient()
	c.must(t, create("/a", Persistent), set("/a", "xy", 0), set("/a", "xy", 1), create("/a/b", Ephemeral),
		Op{Code: OpSetACL, Path: "/a", Grants: open})
	require.Equal(t, Stat{
		Czxid: 2, Mzxid: 4, Pzxid: 5, Ctime: 2000, Mtime: 4000, Version: 2, Cversion: 1, Aversion: 1, DataLength: 2, NumChildren: 1,
	}, c.Get("/a").Stat())
	require.Equal(t, SessionID(1), c.Get("/a/b").Stat().EphemeralOwner)
	require.Empty(t, c.events, "setACL fires nothing")

	c.must(t, remove("/a/b", 0), remove("/a", 2), create("/a", Persistent))
	require.Equal(t, Stat{Czxid: 9, Mzxid: 9, Pzxid: 9, Ctime: 9000, Mtime: 9000}, c.Get("/a").Stat())
}

func TestSequenceCountsChildrenEverCreated(t *testing.T) {
	c := newClient()
	c.must(t, create("/q", Persistent), create("/q/a", Persistent), remove("/q/a", -1), create("/q/a", Persistent), remove("/q/a", -1))
	c.multi(create("/q/lost", Persistent), remove("/missing", -1))
	require.Equal(t, "/q/0000000002", c.do(create("/q/", PersistentSequential)).Path)
	require.Equal(t, int32(5), c.Get("/q").Stat().Cversion)

	worn := *c.Get("/q")
	worn.created = 1<<31 - 1
	c.put("/q", &worn)
	require.Equal(t, "/q/n2147483647", c.do(create("/q/n", EphemeralSequential)).Path)
	require.Equal(t, "/q/n-2147483648", c.do(create("/q/n", EphemeralSequential)).Path)
}

func TestRefusedRequestsChangeNothing(t *testing.T) {
	c := newClient()
	c.must(t, create("/a", Persistent), create("/a/e", Ephemeral))
	before := contents(t, c.Tree)
	for code, ops := range map[Code][]Op{
		BadArguments: {
			create("a", 0), create("", 0), create("/a/", 0), create("//a", 0), create("/a/.", 0), create("/a/..", 0),
			create("/\x00", 0), create("/\u0085", 0), create("/\ue000", 0), create("/\U0001F600", 0), create("/\xff", 0),
			create("/b", 7), create("/b", -1), set("/a/", "", -1), remove("a", -1),
			remove("/", -1), remove("/zookeeper", -1), remove("/zookeeper/config", -1), remove(LocksPath, -1),
		},
		NoNode:          {create("/b/c", 0), create("/b//c", 0), set("/b", "", -1), remove("/b", -1), remove("/a/", -1)},
		NodeExists:      {create("/", 0), create("/a", 0), create(ConfigPath, 0)},
		BadVersion:      {set("/a", "", 1), set("/a", "", -2), remove("/a", 1), {Code: OpSetACL, Path: "/a", Grants: open, Version: 1}},
		NotEmpty:        {remove("/a", 0)},
		EphemeralParent: {create("/a/e/f", 0)},
		Unimplemented:   {create("/b", 5), create("/b", 6)},
		NoAuth: {
			create(LocksPath+"/x", 0), set(ConfigPath, "", -1), set("/zookeeper/config", "", -1),
			{Code: OpSetACL, Path: ConfigPath, Grants: open, Version: -1},
		},
		InvalidACL: {
			guarded("/b"), guarded("/b", Grant{Read, "auth", ""}), guarded("/b", Grant{Read, "world", "me"}),
			guarded("/b", Grant{Read, "digest", "nohash"}), guarded("/b", Grant{Read, "ip", "1.2.3.4/33"}), guarded("/b", Grant{Read, "sasl", "x"}),
			guarded("/b", Grant{Read, "digest", "a:" + strings.Repeat("x", maxACLBytes)}),
		},
	} {
		for _, op := range ops {
			require.Equal(t, code, c.do(op).Code, "%.80v", op)
			require.Empty(t, c.events)
		}
	}
	require.Equal(t, before, contents(t, c.Tree))
}

func TestMultiIsAllOrNothing(t *testing.T) {
	c := newClient()
	before := contents(t, c.Tree)
	steps := []Op{create("/a", Container), create("/a/e", Ephemeral), set("/a/e", "x", 0), {Code: OpCheck, Path: "/a/e"}, remove("/a/e", 1)}
	var codes []Code
	for _, r := range c.multi(steps...) {
		codes = append(codes, r.Code)
	}
	require.Equal(t, []Code{OK, OK, OK, BadVersion, NotAttempted}, codes)
	require.Equal(t, before, contents(t, c.Tree))
	require.Equal(t, newClient().Size(), c.Size())

	steps[3].Version = 1
	require.Equal(t, OK, c.multi(steps...)[4].Code)
	require.Equal(t, []string{"1 /a", "4 /", "1 /a/e", "4 /a", "3 /a/e", "2 /a/e", "4 /a"}, c.events)
}

func TestACLs(t *testing.T) {
	c := newClient()
	c.caller.Digests = []string{Digest("super:test")}
	require.Equal(t, "super:D/InIHSb7yEEbrWz8b9l71RjZJU=", c.caller.Digests[0], "the example in ZooKeeper's own tests")
	c.must(t, guarded("/mine", Grant{AllRights, "auth", ""}, Grant{Read, "ip", "10.1.0.0/16"}), create("/mine/open", Persistent))
	require.Equal(t, c.caller.Digests[0], c.Get("/mine").ACL().ShownTo(&c.caller)[0].ID)

	c.caller.Digests = []string{Digest("super:wrong")}
	require.Equal(t, "super:x", c.Get("/mine").ACL().ShownTo(&c.caller)[0].ID)
	for _, op := range []Op{set("/mine", "", -1), create("/mine/b", 0), remove("/mine/open", -1), {Code: OpSetACL, Path: "/mine", Grants: open}} {
		require.Equal(t, NoAuth, c.do(op).Code, op)
	}
	c.must(t, set("/mine/open", "nothing is inherited", -1), Op{Code: OpCheck, Path: "/mine"})

	c.caller.IP = netip.MustParseAddr("10.2.0.1")
	require.Equal(t, NoAuth, c.do(Op{Code: OpCheck, Path: "/mine"}).Code)
}

func TestClosingASessionDeletesItsEphemeralsAtOneZxid(t *testing.T) {
	c := newClient()
	c.must(t, create("/p", Persistent), create("/p/b", Ephemeral), create("/a", Ephemeral), create("/gone", Ephemeral),
		remove("/gone", -1), create("/gone", Persistent))
	require.Equal(t, []string{"/a", "/p/b"}, c.Ephemerals(1))
	c.begin().CloseSession(1)
	require.Nil(t, c.Get("/a"))
	require.NotNil(t, c.Get("/gone"))
	require.Equal(t, c.Get("/").Stat().Pzxid, c.Get("/p").Stat().Pzxid)
	require.Zero(t, c.Size().Sessions+c.Size().Ephemerals)
}

func TestSweepTakesOnlyContainersThatWereEmptied(t *testing.T) {
	c := newClient()
	c.must(t, create("/new", Container), create("/emptied", Container), create("/refilled", Container),
		create("/emptied/a", 0), remove("/emptied/a", -1), create("/refilled/a", 0), remove("/refilled/a", -1), create("/refilled/b", 0))
	require.Zero(t, c.Get("/new").Stat().EphemeralOwner)
	c.begin().Sweep(10)
	require.Equal(t, []string{"dynring", "new", "refilled", "zookeeper"}, slices.Sorted(maps.Keys(maps.Collect(c.Children("/")))))
}

func TestListingsKeepToTheirSubtree(t *testing.T) {
	c := newClient()
	for _, path := range []string{"/a", "/a!", "/a0", "/a/x", "/a!/y", "/a0/z", "/a/x/deep", "/a/w"} {
		c.must(t, create(path, Persistent))
	}
	require.Equal(t, []string{"w", "x"}, slices.Sorted(maps.Keys(maps.Collect(c.Children("/a")))))
	require.Equal(t, []string{"/a/w", "/a/x", "/a/x/deep"}, slices.Sorted(maps.Keys(maps.Collect(c.Descendants("/a")))))
	require.Len(t, maps.Collect(c.Descendants("/")), c.Size().Nodes-1)
}

func TestServerZnodesAreReadOnlyAndKeepTheirSecret(t *testing.T) {
	c := newClient()
	txn := c.begin()
	require.Equal(t, OK, txn.Create(LocksPath+"/l", []byte("owner")))
	stat := c.Get(LocksPath + "/l").Stat()
	require.Equal(t, OK, txn.SetHidden(LocksPath+"/l", "lease"))
	require.Equal(t, stat, c.Get(LocksPath+"/l").Stat())
	require.Equal(t, "lease", restored(t, c.Tree).Get(LocksPath+"/l").Hidden())
	require.Equal(t, NoAuth, c.do(set(LocksPath+"/l", "", -1)).Code)
	require.Equal(t, NoAuth, c.do(remove(LocksPath+"/l", -1)).Code)
}
