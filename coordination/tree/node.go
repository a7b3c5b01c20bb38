package tree

import (
	"math"

	"dynring/coordination/jute"
)

// container stands in Node.owner for a znode that goes once its last child has gone.
const container SessionID = math.MinInt64

// Node is one version of a znode. It never changes, and neither do the bytes it hands out,
// so both may be kept after the tree has moved on.
type Node struct {
	data                []byte
	hidden              string
	acl                 ACL
	czxid, mzxid, pzxid int64
	ctime, mtime        int64
	owner               SessionID // of an ephemeral znode; or container
	version, aversion   int32
	created, children   int32 // the children it ever had, and has now
}

// Stat is ZooKeeper's description of a znode. Times are Unix milliseconds.
type Stat struct {
	Czxid, Mzxid, Ctime, Mtime  int64
	Version, Cversion, Aversion int32
	EphemeralOwner              SessionID
	DataLength, NumChildren     int32
	Pzxid                       int64
}

// Data returns the znode's value. Nil and empty are different values.
func (n *Node) Data() []byte { return n.data }

// Hidden returns what Txn.SetHidden stored. No ZooKeeper request reveals it.
func (n *Node) Hidden() string { return n.hidden }

// ACL says who may do what with the znode.
func (n *Node) ACL() ACL { return n.acl }

// Stat describes the znode.
func (n *Node) Stat() Stat {
	deleted := n.created - n.children
	s := Stat{
		Czxid: n.czxid, Mzxid: n.mzxid, Pzxid: n.pzxid, Ctime: n.ctime, Mtime: n.mtime,
		Version: n.version, Cversion: n.created + deleted, Aversion: n.aversion,
		DataLength: int32(len(n.data)), NumChildren: n.children,
	}
	if n.ephemeral() {
		s.EphemeralOwner = n.owner
	}
	return s
}

func (n *Node) ephemeral() bool { return n.owner != 0 && n.owner != container }

func (n *Node) emptiedContainer() bool {
	return n.owner == container && n.children == 0 && n.created != 0
}

// Append appends ZooKeeper's encoding of the Stat.
func (s Stat) Append(b []byte) []byte {
	for _, v := range [...]int64{s.Czxid, s.Mzxid, s.Ctime, s.Mtime} {
		b = jute.AppendLong(b, v)
	}
	b = jute.AppendInt(jute.AppendInt(jute.AppendInt(b, s.Version), s.Cversion), s.Aversion)
	b = jute.AppendLong(b, s.EphemeralOwner)
	b = jute.AppendInt(jute.AppendInt(b, s.DataLength), s.NumChildren)
	return jute.AppendLong(b, s.Pzxid)
}
