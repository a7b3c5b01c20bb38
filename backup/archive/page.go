package archive

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"dynring/codec"
	"dynring/record"
	"dynring/topology"
)

const (
	// PageSize is the bytes with which a page, or a chunk of znodes, is full.
	PageSize = 1 << 20
	// MaxSize bounds every piece of a backup. A page may end with the largest record that a node stores.
	MaxSize = 2*PageSize + 255<<20
)

// PageRequest asks for the first records in [Start, End) of a shelf.
type PageRequest struct {
	Cluster topology.ClusterID `msgpack:"cluster"`
	Epoch   uint64             `msgpack:"epoch"` // a node that has not reached it may not know the shelf
	Space   record.Space       `msgpack:"space"`
	Shelf   record.Shelf       `msgpack:"shelf"`
	Start   []byte             `msgpack:"start"`
	End     []byte             `msgpack:"end"`
}

func (r *PageRequest) check() error {
	if !validName(r.Space) || max(len(r.Start), len(r.End)) > record.MaxKeySize || r.End != nil && bytes.Compare(r.Start, r.End) >= 0 {
		return errors.New("it names no range of a bucket or a table")
	}
	return nil
}

// Page is the next records of a part.
type Page struct {
	Next    []byte // where the rest of the part starts; nil if there is none
	Records []record.Record
}

// Append encodes a page:
//
//	version (1) | next | records
func (p *Page) Append(b []byte) []byte {
	return appendRecords(codec.AppendBytes(append(b, version), p.Next), p.Records)
}

// DecodePage returns a page that points into b.
func DecodePage(b []byte) (p Page, err error) {
	r := codec.NewReader(b)
	if err := checkVersion(r.Byte()); err != nil {
		return p, err
	}
	p = Page{r.Bytes(), readRecords(&r)}
	return p, r.Finish()
}

// Batch is records of one shelf on their way into a cluster, which has its own number for the shelf.
type Batch struct {
	Family  int // an index of the space's shelves
	Records []record.Record
}

// Encode returns
//
//	version (1) | family | records
func (b Batch) Encode() []byte {
	return appendRecords(binary.AppendUvarint([]byte{version}, uint64(b.Family)), b.Records)
}

// DecodeBatch returns a batch that points into b, and is not empty.
func DecodeBatch(b []byte) (batch Batch, err error) {
	r := codec.NewReader(b)
	if err := checkVersion(r.Byte()); err != nil {
		return batch, err
	}
	if batch = (Batch{int(r.Uvarint()), readRecords(&r)}); batch.Family < 0 || len(batch.Records) == 0 {
		r.Fail()
	}
	return batch, r.Finish()
}

func appendRecords(b []byte, records []record.Record) []byte {
	return record.Append(slices.Grow(b, record.Size(records)+8*len(records)+8), records)
}

// readRecords takes only records that have states, lie on one shelf, and ascend.
func readRecords(r *codec.Reader) []record.Record {
	records := record.Read(r)
	for i, next := range records {
		if !next.Key.Valid() || next.State == nil || i > 0 && !follows(next.Key, records[i-1].Key) {
			r.Fail()
			return nil
		}
	}
	return records
}

func follows(key, previous record.Key) bool {
	return bytes.Compare(previous, key) < 0 && bytes.HasPrefix(key, previous[:len(previous)-len(previous.Position())])
}
