package tree

import (
	"fmt"
	"strings"

	"dynring/coordination/jute"
)

// OpCode names a request, as ZooKeeper numbers it.
type OpCode int32

// The requests that change the tree, or are steps of one that does.
const (
	OpCreate          OpCode = 1
	OpDelete          OpCode = 2
	OpSetData         OpCode = 5
	OpSetACL          OpCode = 7
	OpCheck           OpCode = 13
	OpMulti           OpCode = 14
	OpCreate2         OpCode = 15
	OpCreateContainer OpCode = 19
	OpCreateTTL       OpCode = 21
)

// Mode is the kind of znode to create. It is an enumeration, not a set of bits.
type Mode int32

// The modes. Those with a time to live are refused, as ZooKeeper does by default.
const (
	Persistent Mode = iota
	Ephemeral
	PersistentSequential
	EphemeralSequential
	Container
	persistentTTL
	sequentialTTL
)

// AnyVersion matches every version.
const AnyVersion = -1

// Op is one step of a request. Each code uses the fields that ZooKeeper's record for it has.
type Op struct {
	Code    OpCode
	Path    string
	Data    []byte
	Grants  []Grant
	Mode    Mode
	Version int32
}

// Result is the outcome of one step.
type Result struct {
	Op   OpCode
	Code Code
	Path string // of the znode created
	Node *Node  // as the step left it
}

// ParseRequest appends to ops the steps of a request in ZooKeeper's encoding. Their data
// are parts of body.
func ParseRequest(ops []Op, code OpCode, body []byte) ([]Op, Code) {
	r := jute.NewReader(body)
	ok := true
	if code != OpMulti {
		ops, ok = readOp(ops, code, &r)
	}
	for code == OpMulti && ok && r.Err() == nil {
		step, done := ReadStepHeader(&r)
		if done {
			break
		}
		ops, ok = readOp(ops, step, &r)
		ok = ok && step != OpSetACL
	}
	if !ok || r.Err() != nil {
		return nil, Malformed
	}
	return ops, OK
}

// ReadStepHeader reads what stands before each step of a multi, and after the last.
func ReadStepHeader(r *jute.Reader) (step OpCode, done bool) {
	step, done = OpCode(r.Int()), r.Bool()
	r.Int() // an error code, which only replies use
	return step, done
}

func readOp(ops []Op, code OpCode, r *jute.Reader) ([]Op, bool) {
	op := Op{Code: code, Path: r.Text()}
	switch code {
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateTTL:
		op.Data, op.Grants, op.Mode = r.Buffer(), readGrants(r), Mode(r.Int())
		if code == OpCreateTTL {
			r.Long()
		}
	case OpSetData:
		op.Data, op.Version = r.Buffer(), r.Int()
	case OpSetACL:
		op.Grants, op.Version = readGrants(r), r.Int()
	case OpDelete, OpCheck:
		op.Version = r.Int()
	default:
		return ops, false
	}
	return append(ops, op), true
}

// Execute runs a client's steps in order, all of them or none. If one fails, those before
// it read OK and those after it NotAttempted.
func (x *Txn) Execute(session SessionID, c *Caller, ops []Op) []Result {
	failed := false
	for i := range ops {
		result := Result{Op: ops[i].Code, Code: NotAttempted}
		if !failed {
			result.Path, result.Node, result.Code = x.execute(session, c, &ops[i])
			if result.Code == OK && x.Overweight() {
				result.Code = QuotaExceeded
			}
			failed = result.Code != OK
		}
		x.results = append(x.results, result)
	}
	if failed {
		x.Rollback()
	}
	return x.results
}

func (x *Txn) execute(session SessionID, c *Caller, op *Op) (created string, n *Node, code Code) {
	switch op.Code {
	case OpDelete:
		code = x.executeDelete(c, op)
	case OpSetData:
		if n, code = x.atVersion(c, op, Write); code == OK {
			n = x.setData(op.Path, *n, op.Data)
		}
	case OpCheck:
		n, code = x.atVersion(c, op, Read)
	case OpSetACL:
		n, code = x.executeSetACL(c, op)
	default:
		return x.executeCreate(session, c, op)
	}
	return "", n, code
}

func (x *Txn) executeCreate(session SessionID, c *Caller, op *Op) (string, *Node, Code) {
	switch {
	case op.Code == OpCreateTTL || op.Mode == persistentTTL || op.Mode == sequentialTTL:
		return "", nil, Unimplemented
	case op.Mode < Persistent || op.Mode > Container || !strings.HasPrefix(op.Path, "/"):
		return "", nil, BadArguments
	}
	acl, code := c.resolve(op.Grants)
	if code != OK {
		return "", nil, code
	}
	parent, code := x.Lookup(Parent(op.Path), c, Create)
	if code != OK {
		// Clients make sure of a path by creating each part of it, and expect to be told
		// that it exists. The built-in parts are no secret.
		if n := x.Get(op.Path); n != nil && builtIn(n) {
			code = NodeExists
		}
		return "", nil, code
	}
	path := op.Path
	if op.Mode == PersistentSequential || op.Mode == EphemeralSequential {
		path = fmt.Sprintf("%s%010d", path, parent.created)
	}
	var owner SessionID
	switch op.Mode {
	case Ephemeral, EphemeralSequential:
		owner = session
	case Container:
		owner = container
	}
	n, code := x.create(path, parent, op.Data, acl, owner)
	return path, n, code
}

func (x *Txn) executeDelete(c *Caller, op *Op) Code {
	n := x.Get(op.Path)
	if !strings.HasPrefix(op.Path, "/") || n != nil && builtIn(n) {
		return BadArguments
	}
	if _, code := x.Lookup(Parent(op.Path), c, Delete); code != OK {
		return code
	}
	if n != nil && !op.matches(n.version) {
		return BadVersion
	}
	return x.Delete(op.Path)
}

func (x *Txn) executeSetACL(c *Caller, op *Op) (*Node, Code) {
	if !ValidPath(op.Path) {
		return nil, BadArguments
	}
	acl, code := c.resolve(op.Grants)
	if code != OK {
		return nil, code
	}
	n, code := x.Lookup(op.Path, c, Admin)
	if code != OK {
		return nil, code
	}
	if !op.matches(n.aversion) {
		return nil, BadVersion
	}
	changed := *n
	changed.acl = acl
	changed.aversion++
	x.store(op.Path, &changed)
	return &changed, OK
}

// atVersion returns the znode that op names, if it has the version that op expects.
func (x *Txn) atVersion(c *Caller, op *Op, rights Rights) (*Node, Code) {
	n, code := x.Lookup(op.Path, c, rights)
	switch {
	case code == NoNode && !ValidPath(op.Path):
		return nil, BadArguments
	case code == OK && !op.matches(n.version):
		return nil, BadVersion
	}
	return n, code
}

func (op *Op) matches(version int32) bool { return op.Version == AnyVersion || op.Version == version }
