package zk

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"dynring/auth"
	"dynring/coordination/coordtest"
	"dynring/coordination/tree"
	"dynring/quorum"
	"dynring/topology"
)

const annLogin = "ann:ann's password"

// secured has the znodes /apps/shop and /apps/bank, and a user ann who may write the first.
func secured(t *testing.T, test func(t *testing.T, p *port, admin, ann *client)) {
	synctest.Test(t, func(t *testing.T) {
		var maps quorum.Maps
		maps.Install(topology.Found(1, 1, 3, []topology.Member{{ID: 1}}))
		users := auth.New(auth.Options{AdminPassword: "sesame", Maps: &maps, Iterations: 1,
			Change: func(_ context.Context, edit func(*topology.Map) error) (*topology.Map, error) {
				next, err := maps.Current().Edit(edit)
				require.NoError(t, err)
				maps.Install(next)
				return next, nil
			}})
		defer users.Close()
		_, err := users.Add(t.Context(), "ann", auth.Edit{Password: new("ann's password"), Grant: []auth.Grant{{Right: auth.Write, On: auth.Znode("/apps/shop")}}})
		require.NoError(t, err)

		n := coordtest.Start(t, coordtest.Options{Nodes: 1}).Leader()
		p := &port{t: t, accepted: make(chan net.Conn), closed: make(chan struct{})}
		p.Server = Serve(pipeListener{p}, Config{
			Service: n.Service, Users: users, Anonymous: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}, Log: slog.New(slog.DiscardHandler),
		})
		defer p.Close()
		admin := p.logIn("admin:sesame")
		for _, path := range []string{"/apps", "/apps/shop", "/apps/bank", "/other"} {
			admin.ok(tree.OpCreate, znode(path, "data", tree.Persistent))
		}
		test(t, p, admin, p.logIn(annLogin))
	})
}

func (p *port) logIn(credentials string) *client {
	c := p.connect()
	c.ok(opAuth, 0, "digest", credentials)
	return c
}

func TestAUserSeesOnlyTheWayToItsOwnZnodes(t *testing.T) {
	secured(t, func(t *testing.T, _ *port, admin, ann *client) {
		require.Equal(t, encode([]string{"apps", "dynring", "zookeeper"}), ann.ok(opGetChildren, "/", false).Rest())
		require.Equal(t, encode([]string{"shop"}), ann.ok(opGetChildren, "/apps", false).Rest())
		ann.ok(opExists, "/apps", false)
		ann.ok(opGetData, ensemblePath, false)
		ann.call(tree.NodeExists, tree.OpCreate, znode("/apps", "", tree.Persistent))
		ann.call(tree.NoAuth, opGetData, "/apps", false)
		for _, path := range []string{"/apps/bank", "/apps/missing", "/apps/shopping"} { // and cannot tell which exist
			ann.call(tree.NoAuth, opExists, path, true)
			ann.call(tree.NoAuth, tree.OpCreate, znode(path, "", tree.Persistent))
		}
		ann.call(tree.NoAuth, tree.OpCreate, znode("/apps/shop", "", tree.PersistentSequential))
		ann.ok(tree.OpCreate, znode("/apps/shop/", "", tree.PersistentSequential))

		ann.call(tree.NoAuth, tree.OpMulti, step(tree.OpSetData, "/apps/shop", "new", -1), step(tree.OpDelete, "/other", -1), lastStep())
		require.Equal(t, "data", ann.ok(opGetData, "/apps/shop", false).Text())

		ann.ok(opAddWatch, "/", 1)
		require.Empty(t, ann.events(opSetWatches, int64(0), []string{"/apps/bank", "/missing"}, []string{"/other"}, []string{"/other"}))
		for _, path := range []string{"/apps/bank", "/apps/shop", "/other"} {
			admin.ok(tree.OpSetData, path, "", -1)
		}
		require.Equal(t, []string{"changed /apps/shop"}, ann.events(opPing))
	})
}

func TestARevocationReachesWatchesAndARemovalTheConnection(t *testing.T) {
	secured(t, func(t *testing.T, p *port, admin, ann *client) {
		ann.ok(opGetData, "/apps/shop", true)
		_, err := p.Users.Update(t.Context(), "ann", auth.Edit{Revoke: []auth.Scope{auth.Znode("/apps/shop")}})
		require.NoError(t, err)
		admin.ok(tree.OpSetData, "/apps/shop", "", -1)
		require.Empty(t, ann.events(opPing))
		require.NoError(t, p.Users.Remove(t.Context(), "ann"))
		ann.requireHangUp()
	})
}

func TestACLsApplyOnTopAndKnowUsersByName(t *testing.T) {
	secured(t, func(t *testing.T, p *port, admin, ann *client) {
		create := func(path, scheme, id string) {
			ann.ok(tree.OpCreate, path, "", 1, int(tree.AllRights), scheme, id, 0)
			admin.call(tree.NoAuth, opGetData, path, false)
		}
		create("/apps/shop/own", "auth", "")
		create("/apps/shop/named", "digest", tree.Digest(annLogin))
		create("/apps/shop/app", "digest", tree.Digest("app:secret"))
		require.Contains(t, string(ann.ok(opGetACL, "/apps/shop/own").Rest()), "ann:user")
		ann.ok(opGetData, "/apps/shop/named", false)
		ann.call(tree.NoAuth, opGetData, "/apps/shop/app", false)
		ann.ok(opAuth, 0, "digest", "app:secret")
		ann.ok(opGetData, "/apps/shop/app", false)

		stranger := p.logIn("app:secret")
		stranger.call(tree.NoAuth, opGetData, "/apps/shop/app", false)
		stranger.call(tree.AuthFailed, opAuth, 0, "digest", "ann:a guess")
		stranger.requireHangUp()
	})
}

func TestAnonymousNetworksNeedNoLogin(t *testing.T) {
	secured(t, func(t *testing.T, p *port, admin, _ *client) {
		admin.ok(tree.OpCreate, "/private", "", 1, int(tree.AllRights), "auth", "", 0)
		p.from = &net.TCPAddr{IP: net.ParseIP("10.2.0.1"), Port: 1}
		p.connect().call(tree.NoAuth, opGetData, "/other", false)

		p.from = &net.TCPAddr{IP: net.ParseIP("10.1.0.1"), Port: 1}
		c := p.connect()
		c.ok(tree.OpSetData, "/other", "", -1)
		c.ok(opAuth, 0, "digest", "admin:the application's own")
		c.call(tree.NoAuth, opGetData, "/private", false)
		c.call(tree.NoAuth, opExists, "/dynring/config/x", false)
		_, err := p.Users.Update(t.Context(), auth.AnonymousName, auth.Edit{Revoke: []auth.Scope{auth.Znode("/").AsPrefix()}})
		require.NoError(t, err)
		c.call(tree.NoAuth, opGetData, "/other", false)
	})
}
