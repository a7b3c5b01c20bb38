package tree

// A tree's weight is about the memory that it takes. It follows from the tree alone, so every
// replica finds the same one and refuses the same writes. Changing these numbers would change
// what an old log means.
const (
	nodeWeight      = 176
	ephemeralWeight = 64 // for its place in the session's index
	// Equal ACLs are stored once, and a short one is most likely shared.
	sharedACLBytes = 128
)

func weightOf(path string, n *Node) int64 {
	weight := nodeWeight + len(path) + len(n.data) + len(n.hidden) + max(0, len(n.acl.encoded.Value())-sharedACLBytes)
	if n.ephemeral() {
		weight += ephemeralWeight
	}
	return int64(weight)
}

// LimitWeight sets what the tree may weigh after this transaction. Without it, there is no limit.
func (x *Txn) LimitWeight(limit int64) { x.limit = limit }

// Overweight reports whether the transaction has made the tree heavier, and left it past the
// limit. So a full tree can always be pruned.
func (x *Txn) Overweight() bool { return x.limit > 0 && x.weight > max(x.limit, x.weightBefore) }

// RoomForSession reports whether one more can be opened. Sessions have a limit of their own,
// since it takes one to prune a full tree.
func (x *Txn) RoomForSession() bool {
	const limitPerSession = 2 << 10
	return x.limit == 0 || int64(len(x.sessions)) < x.limit/limitPerSession
}
