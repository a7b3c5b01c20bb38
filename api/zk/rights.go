package zk

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	"dynring/auth"
	"dynring/coordination"
	"dynring/coordination/lock"
	"dynring/coordination/tree"
)

// ensemblePath is where ZooKeeper lists its servers. Curator reads it unasked; here it is empty.
const ensemblePath = "/zookeeper/config"

// rights is what a connection's logins allow together. ACLs apply on top.
type rights []auth.Login

// scopeOf gives locks and configuration the scopes that they have over HTTP.
func scopeOf(path string) auth.Scope {
	if entry, ok := strings.CutPrefix(path, tree.ConfigPath+"/"); ok {
		return auth.Config(entry)
	}
	if name, ok := lock.NameAt(path); ok {
		return auth.Lock(name)
	}
	return auth.Znode(path)
}

func (r rights) can(right auth.Right, path string) bool {
	scope := scopeOf(path)
	return path == ensemblePath && right == auth.Read || slices.ContainsFunc(r, func(l auth.Login) bool { return l.Can(right, scope) })
}

// sees reports whether the znode may be read, or lies on the way to one that may. Clients
// make sure of a path part by part, so they may learn that those exist.
func (r rights) sees(path string) bool {
	if r.can(auth.Read, path) || tree.IsBuiltIn(path) {
		return true
	}
	if strings.HasPrefix(path, tree.LocksPath+"/") { // The tree holds locks side by side.
		return false
	}
	below := scopeOf(path + "/").AsPrefix()
	return slices.ContainsFunc(r, func(l auth.Login) bool { return l.CanSome(auth.Read, below) })
}

// lookupReadable is Lookup for a read that needs the whole right on the znode.
func (q query) lookupReadable(path string, wanted tree.Rights) (*tree.Node, tree.Code) {
	if !q.conn.rights.can(auth.Read, path) {
		return nil, tree.NoAuth
	}
	return q.Lookup(path, &q.conn.caller, wanted)
}

// lookupSeen is Lookup for a read that shows no data, and only the children that are seen.
func (q query) lookupSeen(path string) (*tree.Node, tree.Code) {
	if !q.conn.rights.sees(path) {
		return nil, tree.NoAuth
	}
	return q.Lookup(path, &q.conn.caller, tree.Read)
}

// authorize checks a write before it is ordered. One step that is not allowed refuses all.
func (c *conn) authorize(ops []tree.Op) tree.Code {
	for _, op := range ops {
		right, path := auth.Write, op.Path
		switch {
		case op.Code == tree.OpCheck:
			right = auth.Read
		case op.Code == tree.OpSetACL:
			right = auth.Admin
		case op.Mode == tree.PersistentSequential || op.Mode == tree.EphemeralSequential:
			path += "0000000000" // A right on /app is none on /app0000000007.
		}
		if c.rights.can(right, path) {
			continue
		}
		code := tree.NoAuth
		if creates := op.Grants != nil && op.Code != tree.OpSetACL; creates && len(ops) == 1 && c.rights.sees(path) {
			c.server.Service.Read(func(v coordination.View) {
				if v.Get(path) != nil {
					code = tree.NodeExists
				}
			})
		}
		return code
	}
	return tree.OK
}

// admitUnasked gives a new connection the rights that it has without a login, if any.
func (c *conn) admitUnasked() error {
	users := c.server.Users
	if users.Open() {
		c.addLogin(users.Admin())
	} else if c.anonymous() {
		login, err := users.Anonymous()
		if err != nil {
			return err
		}
		c.addLogin(login)
	}
	return nil
}

func (c *conn) anonymous() bool {
	return slices.ContainsFunc(c.server.Anonymous, func(network netip.Prefix) bool { return network.Contains(c.caller.IP) })
}

func (c *conn) addLogin(login auth.Login) {
	c.mu.Lock()
	c.rights = append(c.rights, login)
	c.mu.Unlock()
	c.unwatch = append(c.unwatch, login.Watch(login.Valid, c.Dropped))
}

// logIn takes digest credentials. Those of a user of the cluster are checked, and give that
// user's rights. As in ZooKeeper, any others are accepted, and count for ACLs alone.
func (c *conn) logIn(credentials string) error {
	users := c.server.Users
	name, password, _ := strings.Cut(credentials, ":")
	if users.Open() || !users.CanLogIn(name) {
		return c.addDigest(tree.Digest(credentials))
	}
	login, err := users.LogIn(c.ctx, c.caller.IP, name, password)
	if errors.Is(err, auth.ErrLogin) && c.anonymous() { // An application's own name may happen to be a user's.
		return c.addDigest(tree.Digest(credentials))
	}
	if err != nil || slices.Contains(c.rights, login) {
		return err
	}
	if err := c.addDigest(tree.UserID(name)); err != nil {
		return err
	}
	c.addLogin(login)
	return nil
}
