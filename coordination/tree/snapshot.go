package tree

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/google/btree"

	"dynring/coordination/jute"
)

// A snapshot is a series of records, each after its length as an int32:
//
//	header   version, zxid, number of sessions, number of znodes
//	session  id, password, timeout in ms, attachment, writes
//	znode    path, data, hidden, ACL (null: as the znode before), czxid, mzxid, pzxid,
//	         ctime, mtime, owner, version, aversion, children ever created
//
// Sessions come by id and znodes parents first, so equal trees give equal bytes. The counts
// expose a missing tail; checksums are left to whoever stores or sends the bytes.
const (
	snapshotVersion int32 = 1
	maxRecordBytes        = 64 << 20
)

// Snapshot is a tree as it was after one transaction.
type Snapshot struct {
	zxid     int64
	nodes    *btree.BTreeG[entry]
	sessions map[SessionID]Session
}

// Snapshot freezes the present state. Taking it counts as a change to the tree; writing it
// out may overlap any number of later ones.
func (t *Tree) Snapshot() *Snapshot {
	return &Snapshot{t.zxid, t.nodes.Clone(), maps.Clone(t.sessions)}
}

// Encode writes the snapshot.
func (s *Snapshot) Encode(w io.Writer) error {
	out := recordWriter{w: w}
	b := jute.AppendLong(jute.AppendInt(out.begin(), snapshotVersion), s.zxid)
	out.end(jute.AppendCount(jute.AppendCount(b, len(s.sessions)), s.nodes.Len()))
	for _, id := range slices.Sorted(maps.Keys(s.sessions)) {
		out.end(s.sessions[id].Append(out.begin()))
	}
	var acl ACL
	s.nodes.Ascend(func(e entry) bool {
		out.end(appendNode(out.begin(), e, acl))
		acl = e.node.acl
		return out.err == nil
	})
	return out.flush()
}

// Append appends the encoding that ReadSession reads.
func (s Session) Append(b []byte) []byte {
	b = jute.AppendBuffer(jute.AppendLong(b, s.ID), s.Password[:])
	b = jute.AppendInt(b, int32(s.Timeout.Milliseconds()))
	return jute.AppendLong(jute.AppendLong(b, s.Attachment), s.Writes)
}

// ReadSession reads what Session.Append wrote.
func ReadSession(r *jute.Reader) Session {
	s := Session{ID: SessionID(r.Long())}
	copy(s.Password[:], r.Buffer())
	s.Timeout, s.Attachment, s.Writes = time.Duration(r.Int())*time.Millisecond, r.Long(), r.Long()
	return s
}

func appendNode(b []byte, e entry, previous ACL) []byte {
	n := e.node
	b = jute.AppendString(jute.AppendBuffer(jute.AppendString(b, e.path), n.data), n.hidden)
	if n.acl == previous {
		b = jute.AppendBuffer(b, nil)
	} else {
		b = jute.AppendString(b, n.acl.encoded.Value())
	}
	for _, v := range [...]int64{n.czxid, n.mzxid, n.pzxid, n.ctime, n.mtime, int64(n.owner)} {
		b = jute.AppendLong(b, v)
	}
	return jute.AppendInt(jute.AppendInt(jute.AppendInt(b, n.version), n.aversion), n.created)
}

// recordWriter gathers records into large writes, and remembers the first failure.
type recordWriter struct {
	w     io.Writer
	buf   []byte
	start int
	err   error
}

func (o *recordWriter) begin() []byte {
	o.buf, o.start = jute.BeginFrame(o.buf)
	return o.buf
}

func (o *recordWriter) end(b []byte) {
	jute.EndFrame(b, o.start)
	if o.buf = b; len(b) >= 64<<10 {
		o.err = o.flush()
	}
}

func (o *recordWriter) flush() error {
	if o.err == nil {
		_, o.err = o.w.Write(o.buf)
	}
	o.buf = o.buf[:0]
	return o.err
}

// Decode reads a tree that Snapshot.Encode wrote.
func Decode(r io.Reader) (*Tree, error) {
	d := decoder{in: bufio.NewReaderSize(r, 64<<10), tree: empty()}
	if err := d.decode(); err != nil {
		return nil, fmt.Errorf("reading a snapshot of the znode tree: %w", err)
	}
	return d.tree, nil
}

type decoder struct {
	in     *bufio.Reader
	record bytes.Buffer
	tree   *Tree
	acl    ACL // of the znode before
}

func (d *decoder) next() (jute.Reader, error) {
	var length [4]byte
	if _, err := io.ReadFull(d.in, length[:]); err != nil {
		return jute.Reader{}, err
	}
	size := int64(binary.BigEndian.Uint32(length[:]))
	if size > maxRecordBytes {
		return jute.Reader{}, jute.ErrMalformed
	}
	d.record.Reset()
	_, err := io.CopyN(&d.record, d.in, size)
	return jute.NewReader(d.record.Bytes()), err
}

func (d *decoder) decode() error {
	header, err := d.next()
	if err != nil {
		return err
	}
	if version := header.Int(); version != snapshotVersion {
		return fmt.Errorf("it has format version %d, and this program knows only %d", version, snapshotVersion)
	}
	d.tree.zxid = header.Long()
	sessions, nodes := header.Int(), header.Int()
	if err := d.each(sessions, d.session); err != nil {
		return err
	}
	if err := d.each(nodes, d.node); err != nil {
		return err
	}
	if root := d.tree.Get("/"); root == nil || !builtIn(root) {
		return errors.New("it has no root")
	}
	return nil
}

func (d *decoder) each(count int32, add func(jute.Reader) error) error {
	for range count {
		r, err := d.next()
		if err == nil {
			err = add(r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) session(r jute.Reader) error {
	s := ReadSession(&r)
	d.tree.sessions[s.ID] = s
	return r.Err()
}

// readNode reads what appendNode wrote.
func readNode(r *jute.Reader, previous ACL) (string, *Node, error) {
	path := r.Text()
	n := &Node{data: bytes.Clone(r.Buffer()), hidden: r.Text(), acl: previous}
	if encoded := r.Buffer(); encoded != nil {
		grants := jute.NewReader(encoded)
		n.acl = newACL(readGrants(&grants))
	}
	n.czxid, n.mzxid, n.pzxid, n.ctime, n.mtime = r.Long(), r.Long(), r.Long(), r.Long(), r.Long()
	n.owner, n.version, n.aversion, n.created = SessionID(r.Long()), r.Int(), r.Int(), r.Int()
	if r.Err() != nil || n.acl == (ACL{}) || !ValidPath(path) {
		return "", nil, jute.ErrMalformed
	}
	return path, n, nil
}

func (d *decoder) node(r jute.Reader) error {
	path, n, err := readNode(&r, d.acl)
	if err != nil {
		return err
	}
	d.acl = n.acl
	if _, open := d.tree.sessions[n.owner]; n.ephemeral() && !open {
		return fmt.Errorf("znode %q belongs to no open session", path)
	}
	if d.tree.put(path, n) != nil {
		return fmt.Errorf("znode %q appears twice", path)
	}
	if path == "/" {
		return nil
	}
	parent := d.tree.Get(Parent(path))
	if parent == nil || parent.ephemeral() {
		return fmt.Errorf("znode %q has no parent that can hold it", path)
	}
	// Nobody else has seen the parent yet, so it may still change.
	parent.children++
	delete(d.tree.emptied, Parent(path))
	return nil
}
