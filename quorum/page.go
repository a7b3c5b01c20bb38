package quorum

import (
	"bytes"
	"encoding/binary"
	"slices"

	"dynring/codec"
	"dynring/record"
	"dynring/ring"
	"dynring/storage"
	"dynring/topology"
	"dynring/transport"
)

// maxScanPassed keeps a prefix that few records have from making one page costly.
const maxScanPassed = 20000

// Filter is a model that can spare the points of a scan their look-up.
type Filter interface {
	// Lacks reports true only if this node is sure to have no record at the position.
	Lacks(space record.Space, shelf record.Shelf, position []byte) bool
}

// encode writes the call for a page:
//
//	space | shelf | reverse | limit | bytes | prefix | count | { point } | count | { start | end }
func (s *Scan) encode() []byte {
	var shelf [64]byte
	b := codec.AppendBytes(make([]byte, 0, 128), record.AppendKey(shelf[:0], s.Space, s.Shelf))
	b = binary.AppendUvarint(binary.AppendUvarint(codec.AppendBool(b, s.Reverse), uint64(s.Limit)), uint64(s.Bytes))
	b = binary.AppendUvarint(codec.AppendBytes(b, s.Prefix), uint64(len(s.Points)))
	for _, point := range s.Points {
		b = codec.AppendBytes(b, point)
	}
	b = binary.AppendUvarint(b, uint64(len(s.Ranges)))
	for _, r := range s.Ranges {
		b = codec.AppendBytes(codec.AppendBytes(b, r.Start), r.End)
	}
	return b
}

func decodeScan(in *codec.Reader) (*Scan, error) {
	shelf := record.ReadKey(in)
	s := &Scan{Reverse: in.Bool(), Limit: int(in.Uvarint()), Bytes: int(in.Uvarint()), Prefix: in.Bytes()}
	s.Points = make([][]byte, in.Count(1))
	for i := range s.Points {
		s.Points[i] = in.Bytes()
	}
	s.Ranges = make([]Range, in.Count(2))
	for i := range s.Ranges {
		s.Ranges[i] = Range{in.Bytes(), in.Bytes()}
	}
	if err := in.Finish(); err != nil {
		return nil, err
	}
	s.Space, s.Shelf = shelf.Space(), shelf.Shelf()
	return s, nil
}

// askingPage asks one replica for its page and the others for a digest of theirs, or all
// for their pages.
func (r *request) askingPage(s *Scan, all bool) question {
	body := s.encode()
	return func(i int, id topology.NodeID, everything bool, answers chan<- answer) {
		mode := readWhole
		if !everything && !all {
			mode = readDigest
		} else if s.Summaries {
			mode = readSummary
		}
		if id == r.cfg.Self {
			r.pageLocal(r.lease, s, mode, r.allowed, func(page storage.Stored, err error) { answers <- answer{i, page, err} })
		} else {
			r.askPeer(i, id, transport.MethodScan, mode, body, answers)
		}
	}
}

func (e *Engine) serveScan(c call, in codec.Reader) {
	allowed, mode := splitHead(in.Byte())
	if s, err := decodeScan(&in); err != nil {
		c.fail(err)
	} else {
		e.pageLocal(c.Lease, s, mode, allowed, c.endRead)
	}
}

// pageLocal answers at once if it is asked only for points that are cached, or else later.
func (e *Engine) pageLocal(lease Lease, s *Scan, mode readMode, allowed allowance, done func(storage.Stored, error)) {
	if len(s.Ranges) == 0 {
		if w := (pageWriter{Engine: e, Scan: s, mode: mode}); w.addPoints(false) {
			done(w.finish())
			return
		}
	}
	e.spawnLeased(lease, func(err error) { done(storage.Stored{}, err) }, func() {
		w := pageWriter{Engine: e, Scan: s, mode: mode, allowed: allowed}
		w.addPoints(true)
		w.addRanges()
		done(w.finish())
	})
}

// pageWriter makes this replica's page:
//
//	{ key | state } | an empty key | the edge at which it was cut off, if it was
//
// The points come first, found or not. Replicas that hold the same records are cut off
// at the same edge, and so have the same digest.
type pageWriter struct {
	*Engine
	*Scan
	mode    readMode
	allowed allowance

	page                   []byte
	digest                 uint64
	records, bytes, passed int
	next                   []byte
	err                    error
}

func (w *pageWriter) add(key []byte, stored storage.Stored, err error) {
	if err == nil {
		stored, err = w.reduce(key, stored, w.mode)
	}
	if err != nil {
		w.err = err
	}
	if w.digest += stored.Digest; w.mode != readDigest {
		if room := len(key) + len(stored.State) + 4*binary.MaxVarintLen32; cap(w.page)-len(w.page) < room {
			w.page = slices.Grow(w.page, max(room, len(w.page)))
		}
		w.page = codec.AppendBytes(codec.AppendBytes(w.page, key), stored.State)
	}
}

// addPoints reports false if it may not wait for the disk, and would have to.
func (w *pageWriter) addPoints(mayWait bool) bool {
	var room [128]byte
	filter, _ := w.models[w.Space.Kind()].(Filter)
	for _, point := range w.Points {
		key := record.AppendKey(room[:0], w.Space, w.Shelf, point)
		if filter != nil && filter.Lacks(w.Space, w.Shelf, point) {
			w.add(key, storage.Stored{}, nil)
		} else if stored, ok := w.cached(key, w.mode); ok {
			w.add(key, stored, nil)
		} else if mayWait {
			stored, err := w.cfg.Store.GetUpTo(bytes.Clone(key), w.allowed.bytes())
			w.add(key, stored, err)
		} else {
			return false
		}
	}
	return true
}

func (w *pageWriter) addRanges() {
	if len(w.Ranges) == 0 {
		return
	}
	snapshot := w.cfg.Store.Snapshot()
	defer snapshot.Close()
	for i := 0; i < len(w.Ranges) && w.next == nil && w.err == nil; i++ {
		r := w.Ranges[i]
		if w.Reverse {
			r = w.Ranges[len(w.Ranges)-1-i]
		}
		lower, upper := record.Bounds(w.Space, w.Shelf, r.Start, r.End)
		snapshot.Scan(lower, upper, w.Reverse, w.visit)
	}
}

func (w *pageWriter) visit(item storage.Item) bool {
	position := record.Key(item.Key).Position()
	if w.passed > 0 && (w.records >= w.Limit || w.bytes >= min(w.Bytes, w.allowed.bytes()) || w.passed >= maxScanPassed) {
		if w.next = record.After(position); !w.Reverse {
			w.next = w.next[:len(position)]
		}
		return false
	}
	if w.passed++; bytes.HasPrefix(position[min(ring.TokenSize, len(position)):], w.Prefix) {
		if item.Size > w.allowed.bytes() {
			w.err = storage.LargeError{Size: item.Size}
			return false
		}
		stored, err := item.Load()
		w.add(item.Key, stored, err)
		w.records, w.bytes = w.records+1, w.bytes+len(item.Key)+len(stored.State)
	}
	return w.err == nil
}

func (w *pageWriter) finish() (storage.Stored, error) {
	// A digest of zero would stand for no record.
	reply := storage.Stored{Digest: (w.digest + storage.Digest(nil, w.next)) | 1}
	if w.mode != readDigest {
		reply.State = codec.AppendBytes(append(w.page, 0), w.next)
	}
	return reply, w.err
}

func (s *Scan) decodePage(reply []byte) (Page, error) {
	in := codec.NewReader(reply)
	records := make([]record.Record, 0, len(s.Points)+max(0, min(s.Limit, len(reply)/32)))
	for key := record.Key(in.Bytes()); key != nil; key = in.Bytes() {
		if records = append(records, record.Record{Key: key, State: in.Bytes()}); !key.Valid() {
			in.Fail()
		}
	}
	next := in.Bytes()
	if in.Finish() != nil || len(records) < len(s.Points) {
		return Page{}, codec.ErrMalformed
	}
	return Page{records[:len(s.Points)], records[len(s.Points):], next}, nil
}
