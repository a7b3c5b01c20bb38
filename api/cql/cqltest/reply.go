package cqltest

import (
	"fmt"
	"strings"

	"dynring/api/cql/fault"
	"dynring/api/cql/frame"
	"dynring/api/cql/types"
)

// Reply is a frame from a server, taken apart.
type Reply struct {
	frame.Header
	Warnings []string

	Code    fault.Code // of an error
	Message string

	Kind        int // of a result
	Columns     []Column
	Rows        [][][]byte
	PagingState []byte

	ID           string // of a prepared statement
	Binds        []Column
	PartitionKey []int

	// Rest is what follows: an error's fields, a schema change, or the whole of any other message.
	Rest []byte
}

// Column describes a column of a result, or a bind marker.
type Column struct{ Keyspace, Table, Name, Type string }

// The kinds of result that have metadata.
const (
	KindRows     = 2
	KindPrepared = 4
)

// Err returns the error that the reply is, or nil.
func (r Reply) Err() error {
	if r.Op == frame.OpError {
		return fmt.Errorf("error 0x%04X: %s", int32(r.Code), r.Message)
	}
	return nil
}

func readReply(h frame.Header, body []byte) (Reply, error) {
	r, in := Reply{Header: h}, frame.NewReader(body)
	if h.Flags&frame.Warning != 0 {
		r.Warnings = in.Texts()
	}
	switch h.Op {
	case frame.OpError:
		r.Code, r.Message = fault.Code(in.Int()), in.Text()
	case frame.OpResult:
		r.readResult(&in)
	}
	r.Rest = in.Rest()
	return r, in.Err()
}

func (r *Reply) readResult(in *frame.Reader) {
	switch r.Kind = in.Int(); r.Kind {
	case KindPrepared:
		r.ID = in.Text()
		flags, count := int32(in.Int()), in.Int()
		for range in.Int() {
			r.PartitionKey = append(r.PartitionKey, in.Short())
		}
		r.Binds = readColumns(in, flags, count)
		r.readMetadata(in)
	case KindRows:
		width := r.readMetadata(in)
		for range in.Int() {
			row := make([][]byte, width)
			for i := range row {
				row[i] = in.Bytes()
			}
			r.Rows = append(r.Rows, row)
		}
	}
}

func (r *Reply) readMetadata(in *frame.Reader) (width int) {
	flags, width := int32(in.Int()), in.Int()
	if flags&frame.MorePages != 0 {
		r.PagingState = in.Bytes()
	}
	if flags&frame.NoMetadata == 0 {
		r.Columns = readColumns(in, flags, width)
	}
	return width
}

func readColumns(in *frame.Reader, flags int32, count int) (columns []Column) {
	var c Column
	for i := range count {
		if i == 0 || flags&frame.OneTable == 0 {
			c.Keyspace, c.Table = in.Text(), in.Text()
		}
		c.Name, c.Type = in.Text(), readType(in)
		columns = append(columns, c)
	}
	return columns
}

// readType spells an [option].
func readType(in *frame.Reader) string {
	var parts []string
	switch kind := types.Kind(in.Short()); kind {
	case 0:
		return "custom " + in.Text()
	case types.KindList:
		return "list<" + readType(in) + ">"
	case types.KindSet:
		return "set<" + readType(in) + ">"
	case types.KindMap:
		return "map<" + readType(in) + ", " + readType(in) + ">"
	case types.KindTuple:
		for range in.Count() {
			parts = append(parts, readType(in))
		}
		return "tuple<" + strings.Join(parts, ", ") + ">"
	case types.KindUDT:
		name := in.Text() + "." + in.Text()
		for range in.Count() {
			parts = append(parts, in.Text()+" "+readType(in))
		}
		return name + "(" + strings.Join(parts, ", ") + ")"
	default:
		for _, t := range types.Scalars {
			if t.Kind == kind {
				return t.Name
			}
		}
		return fmt.Sprintf("type 0x%04X", uint16(kind))
	}
}
