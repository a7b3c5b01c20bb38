package antientropy

import (
	"bytes"
	"encoding/binary"
	"errors"

	"dynring/codec"
	"dynring/record"
	"dynring/ring"
	"dynring/topology"
)

// The node that opens a connection sends requests, and the other answers them in turn.
// The transport's handshake has the version.
//
//	request:   kind (1) | epoch | move epoch | body
//	answer:    epoch | ok (1) | body, or the text of an error
//
//	hashes:    missed (1) | count | { region }   →   count | { sum (8) | weight }
//	records:   selection | count | { digest (8) }   →   any number of: next key | records
//	whole:     nothing   →   whether the node knows of no damage that is yet to be mended (1)
//
//	region:    class (1) | first | end, or 0 | lower | upper
//	selection: lower | upper | class (1) | cells
type requestKind byte

const (
	askHashes requestKind = iota
	askRecords
	askWhole
)

// maxRegions bounds the regions of one request.
const maxRegions = 2048

type request struct {
	kind             requestKind
	epoch, moveEpoch uint64

	regions []region
	missed  bool // the asker thinks that the other node has missed writes

	selection selection
	digests   []uint64 // of the records in the selection that the asker has
}

func (q request) encode() []byte {
	b := binary.AppendUvarint(binary.AppendUvarint([]byte{byte(q.kind)}, q.epoch), q.moveEpoch)
	if q.kind == askWhole {
		return b
	}
	if q.kind == askRecords {
		s := q.selection
		b = append(codec.AppendBytes(codec.AppendBytes(b, s.lower), s.upper), byte(s.class))
		b = binary.AppendUvarint(codec.AppendBytes(b, s.cells), uint64(len(q.digests)))
		for _, digest := range q.digests {
			b = binary.BigEndian.AppendUint64(b, digest)
		}
		return b
	}
	b = binary.AppendUvarint(codec.AppendBool(b, q.missed), uint64(len(q.regions)))
	for _, r := range q.regions {
		if b = append(b, byte(r.class)); r.class == ordered {
			b = codec.AppendBytes(codec.AppendBytes(b, r.lower), r.upper)
		} else {
			b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(r.first)), uint64(r.end))
		}
	}
	return b
}

func decodeRequest(b []byte) (request, error) {
	in := codec.NewReader(b)
	q := request{kind: requestKind(in.Byte()), epoch: in.Uvarint(), moveEpoch: in.Uvarint()}
	switch q.kind {
	case askHashes:
		q.missed = in.Bool()
		q.regions = make([]region, min(in.Count(3), maxRegions))
		for i := range q.regions {
			q.regions[i] = readRegion(&in)
		}
	case askRecords:
		s := selection{lower: in.Bytes(), upper: in.Bytes(), class: class(in.Byte()), cells: in.Bytes()}
		if s.lower == nil || s.class != ordered && len(s.cells) != cellSetSize {
			in.Fail()
		}
		q.selection, q.digests = s, make([]uint64, in.Count(8))
		for i := range q.digests {
			q.digests[i] = in.Uint64()
		}
	case askWhole:
	default:
		in.Fail()
	}
	return q, in.Finish()
}

func readRegion(in *codec.Reader) region {
	r := region{class: class(in.Byte())}
	if r.class == ordered {
		r.lower, r.upper = in.Bytes(), in.Bytes()
		if len(r.lower) < 2 || len(r.lower) < 2+int(r.lower[1]) || bytes.Compare(r.lower, r.upper) >= 0 {
			in.Fail()
		}
		return r
	}
	first, end := in.Uvarint(), in.Uvarint()
	if r.class > topology.MaxN || first >= end || end > ring.Cells {
		in.Fail()
	}
	r.first, r.end = int(first), int(end)
	return r
}

func answerHead(epoch uint64, ok bool) []byte {
	return codec.AppendBool(binary.AppendUvarint(nil, epoch), ok)
}

// decodeAnswer returns the epoch even with the peer's error.
func decodeAnswer(b []byte) (epoch uint64, body []byte, err error) {
	in := codec.NewReader(b)
	epoch, ok, body := in.Uvarint(), in.Bool(), in.Rest()
	if err := in.Finish(); err != nil {
		return 0, nil, err
	}
	if !ok {
		return epoch, nil, errors.New(string(body))
	}
	return epoch, body, nil
}

func encodeTallies(tallies []tally) []byte {
	b := binary.AppendUvarint(nil, uint64(len(tallies)))
	for _, t := range tallies {
		b = binary.AppendVarint(binary.BigEndian.AppendUint64(b, t.sum), t.weight)
	}
	return b
}

// decodeTallies reads the hashes of the first regions of those asked for.
func decodeTallies(b []byte, asked int) ([]tally, error) {
	in := codec.NewReader(b)
	tallies := make([]tally, in.Count(9))
	for i := range tallies {
		tallies[i] = tally{sum: in.Uint64(), weight: in.Varint()}
	}
	if len(tallies) > asked || len(tallies) == 0 && asked > 0 {
		in.Fail()
	}
	return tallies, in.Finish()
}

// page is some records in order, and the key to go on from, or nil after the last.
type page struct {
	records []record.Record
	next    []byte
}

func (p page) append(dst []byte) []byte {
	return record.Append(codec.AppendBytes(dst, p.next), p.records)
}

func decodePage(b []byte) (page, error) {
	in := codec.NewReader(b)
	p := page{next: in.Bytes(), records: record.Read(&in)}
	for i := 1; i < len(p.records); i++ {
		if bytes.Compare(p.records[i-1].Key, p.records[i].Key) >= 0 {
			in.Fail()
		}
	}
	return p, in.Finish()
}
