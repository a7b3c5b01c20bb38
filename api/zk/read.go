package zk

import (
	"slices"
	"strings"

	"dynring/auth"
	"dynring/coordination"
	"dynring/coordination/jute"
	"dynring/coordination/tree"
)

// maxMultiReadBytes keeps a small request from naming one large znode thousands of times.
const maxMultiReadBytes = 16 << 20

// query is a request that this node answers alone, from its view of the tree.
type query struct {
	coordination.View
	conn *conn // locked
	op   tree.OpCode
}

// reader appends the body of a reply. It changes nothing if the request is malformed.
type reader func(q query, r jute.Reader, b []byte) ([]byte, tree.Code)

func readerOf(op tree.OpCode) reader {
	switch op {
	case opExists, opGetData, opGetChildren, opGetChildren2:
		return query.getNode
	case opGetACL:
		return query.getACL
	case opMultiRead:
		return query.multiRead
	case opGetEphemerals:
		return query.getEphemerals
	case opCountChildren:
		return query.countDescendants
	case opWhoAmI:
		return query.whoAmI
	case opAddWatch:
		return query.addWatch
	case opCheckWatches, opRemoveWatches:
		return query.removeWatches
	default:
		return nil
	}
}

// answerRead needs c.mu.
func (c *conn) answerRead(v coordination.View, req request) {
	q, r, read := query{v, c, req.op}, jute.NewReader(req.body), readerOf(req.op)
	if req.op == opSetWatches || req.op == opSetWatches2 {
		req.code = q.setWatches(r) // Its events go before its reply.
	}
	c.reply(req, v.Zxid(), func(b []byte) ([]byte, tree.Code) {
		if read == nil {
			return b, req.code
		}
		return read(q, r, b)
	})
}

func (q query) getNode(r jute.Reader, b []byte) ([]byte, tree.Code) {
	path, watch := r.Text(), r.Bool()
	if r.Err() != nil {
		return b, tree.Malformed
	}
	return q.appendNode(b, path, watch)
}

func (q query) appendNode(b []byte, path string, watch bool) ([]byte, tree.Code) {
	n, code := q.lookupSeen(path)
	if code == tree.OK && q.op == opGetData && !q.conn.rights.can(auth.Read, path) {
		code = tree.NoAuth
	}
	listing := q.op == opGetChildren || q.op == opGetChildren2
	switch {
	case !watch:
	case code == tree.OK && listing:
		q.watch(path, coordination.WatchChildren)
	case code == tree.OK, code == tree.NoNode && q.op == opExists:
		q.watch(path, coordination.WatchData)
	}
	if code != tree.OK {
		return b, code
	}
	stat := n.Stat()
	if listing {
		b, stat.NumChildren = q.appendChildren(b, path)
	} else if q.op == opGetData {
		b = jute.AppendBuffer(b, n.Data())
	}
	if q.op != opGetChildren {
		b = stat.Append(b)
	}
	return b, tree.OK
}

// appendChildren lists the children that the connection may see.
func (q query) appendChildren(b []byte, path string) (_ []byte, count int32) {
	start, prefix := len(b), strings.TrimSuffix(path, "/")+"/"
	all := !tree.IsBuiltIn(path) && q.conn.rights.can(auth.Read, path)
	b = jute.AppendInt(b, count)
	for name := range q.Children(path) {
		if all || q.conn.rights.sees(prefix+name) {
			b, count = jute.AppendString(b, name), count+1
		}
	}
	jute.AppendInt(b[:start], count) // in place
	return b, count
}

// lookup finds the znode of a request that holds only a path.
func (q query) lookup(r jute.Reader, rights tree.Rights) (string, *tree.Node, tree.Code) {
	path := r.Text()
	if r.Err() != nil {
		return "", nil, tree.Malformed
	}
	n, code := q.lookupReadable(path, rights)
	return path, n, code
}

func (q query) getACL(r jute.Reader, b []byte) ([]byte, tree.Code) {
	_, n, code := q.lookup(r, tree.Read|tree.Admin)
	if code != tree.OK {
		return b, code
	}
	return n.Stat().Append(tree.AppendGrants(b, n.ACL().ShownTo(&q.conn.caller))), tree.OK
}

func (q query) countDescendants(r jute.Reader, b []byte) ([]byte, tree.Code) {
	path, _, code := q.lookup(r, tree.Read)
	if code != tree.OK {
		return b, code
	}
	count := 0
	for descendant := range q.Descendants(path) {
		if q.conn.rights.sees(descendant) {
			count++
		}
	}
	return jute.AppendCount(b, count), tree.OK
}

func (q query) multiRead(r jute.Reader, b []byte) ([]byte, tree.Code) {
	type step struct {
		op    tree.OpCode
		path  string
		watch bool
	}
	var steps []step
	for {
		op, done := tree.ReadStepHeader(&r)
		if done {
			break
		}
		steps = append(steps, step{op, r.Text(), r.Bool()})
		if r.Err() != nil || op != opGetData && op != opGetChildren {
			return b, tree.Malformed
		}
	}
	if r.Err() != nil {
		return b, tree.Malformed
	}
	limit := len(b) + maxMultiReadBytes
	for _, s := range steps {
		start := len(b)
		if start > limit {
			return b, tree.BadArguments
		}
		var code tree.Code
		q.op = s.op
		if b, code = q.appendNode(appendStepHeader(b, s.op, false, tree.OK), s.path, s.watch); code != tree.OK {
			b = appendFailedStep(b[:start], code)
		}
	}
	return appendLastStep(b), tree.OK
}

func (q query) getEphemerals(r jute.Reader, b []byte) ([]byte, tree.Code) {
	prefix := r.Text()
	if r.Err() != nil {
		return b, tree.Malformed
	}
	paths := slices.DeleteFunc(q.Ephemerals(q.conn.record.ID), func(path string) bool { return !strings.HasPrefix(path, prefix) })
	return jute.AppendStrings(b, paths), tree.OK
}

func (q query) whoAmI(_ jute.Reader, b []byte) ([]byte, tree.Code) {
	caller := &q.conn.caller
	b = jute.AppendCount(b, 1+len(caller.Digests))
	b = jute.AppendString(jute.AppendString(b, "ip"), caller.IP.String())
	for _, id := range caller.Digests {
		user, _, _ := strings.Cut(id, ":")
		b = jute.AppendString(jute.AppendString(b, "digest"), user)
	}
	return b, tree.OK
}
