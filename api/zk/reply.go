package zk

import (
	"encoding/binary"

	"dynring/coordination/jute"
	"dynring/coordination/tree"
)

// The op codes beside those of package tree. After the handshake a request is a frame of
// xid, op code and body. A reply is a frame of xid, zxid, code and, if that is OK, a body.
const (
	opExists         tree.OpCode = 3
	opGetData        tree.OpCode = 4
	opGetACL         tree.OpCode = 6
	opGetChildren    tree.OpCode = 8
	opSync           tree.OpCode = 9
	opPing           tree.OpCode = 11
	opGetChildren2   tree.OpCode = 12
	opReconfig       tree.OpCode = 16
	opCheckWatches   tree.OpCode = 17
	opRemoveWatches  tree.OpCode = 18
	opMultiRead      tree.OpCode = 22
	opAuth           tree.OpCode = 100
	opSetWatches     tree.OpCode = 101
	opSASL           tree.OpCode = 102
	opGetEphemerals  tree.OpCode = 103
	opCountChildren  tree.OpCode = 104
	opSetWatches2    tree.OpCode = 105
	opAddWatch       tree.OpCode = 106
	opWhoAmI         tree.OpCode = 107
	opFailedStep     tree.OpCode = -1
	eventXid         int32       = -1
	connectedState   int32       = 3
	replyHeaderBytes             = 4 + 4 + 8 + 4
)

func beginReply(b []byte, xid int32, zxid int64) (_ []byte, start int) {
	b, start = jute.BeginFrame(b)
	return jute.AppendInt(jute.AppendLong(jute.AppendInt(b, xid), zxid), tree.OK), start
}

// reply queues the answer to req, whose body is appended by body. It needs c.mu.
func (c *conn) reply(req request, zxid int64, body func([]byte) ([]byte, tree.Code)) {
	c.send(func(b []byte) []byte {
		b, start := beginReply(b, req.xid, zxid)
		b, code := body(b)
		if code != tree.OK {
			b = b[:start+replyHeaderBytes]
			binary.BigEndian.PutUint32(b[len(b)-4:], uint32(code))
		}
		jute.EndFrame(b, start)
		return b
	})
	c.counts.answered(req, zxid)
}

// replyBare answers without looking at the tree. Clients ignore its zxid of 0.
func (c *conn) replyBare(req request, code tree.Code) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reply(req, 0, func(b []byte) ([]byte, tree.Code) { return b, code })
}

// sendEvent needs c.mu.
func (c *conn) sendEvent(e tree.Event) {
	c.send(func(b []byte) []byte {
		b, start := beginReply(b, eventXid, e.Zxid)
		b = jute.AppendString(jute.AppendInt(jute.AppendInt(b, e.Type), connectedState), e.Path)
		jute.EndFrame(b, start)
		return b
	})
}

// appendWritten appends the body of the reply to a write.
func appendWritten(b []byte, req request, results []tree.Result) ([]byte, tree.Code) {
	switch {
	case req.op == opSync:
		r := jute.NewReader(req.body)
		return jute.AppendBuffer(b, r.Buffer()), tree.OK
	case req.op == tree.OpMulti:
		return appendSteps(b, results), tree.OK
	case len(results) == 0:
		return b, tree.OK
	case results[0].Code != tree.OK:
		return b, results[0].Code
	}
	return appendResult(b, results[0]), tree.OK
}

func appendResult(b []byte, r tree.Result) []byte {
	switch r.Op {
	case tree.OpCreate:
		return jute.AppendString(b, r.Path)
	case tree.OpCreate2, tree.OpCreateContainer:
		return r.Node.Stat().Append(jute.AppendString(b, r.Path))
	case tree.OpSetData, tree.OpSetACL:
		return r.Node.Stat().Append(b)
	default:
		return b
	}
}

func appendSteps(b []byte, results []tree.Result) []byte {
	failed := len(results) > 0 && results[len(results)-1].Code != tree.OK
	for _, r := range results {
		switch {
		case failed:
			b = appendFailedStep(b, r.Code)
		case r.Op == tree.OpCreateContainer:
			b = appendResult(appendStepHeader(b, tree.OpCreate2, false, tree.OK), r)
		default:
			b = appendResult(appendStepHeader(b, r.Op, false, tree.OK), r)
		}
	}
	return appendLastStep(b)
}

func appendStepHeader(b []byte, op tree.OpCode, done bool, code tree.Code) []byte {
	return jute.AppendInt(jute.AppendBool(jute.AppendInt(b, op), done), code)
}

func appendFailedStep(b []byte, code tree.Code) []byte {
	return jute.AppendInt(appendStepHeader(b, opFailedStep, false, code), code)
}

func appendLastStep(b []byte) []byte { return appendStepHeader(b, -1, true, -1) }
