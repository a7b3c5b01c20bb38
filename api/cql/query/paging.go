package query

import (
	"context"
	"encoding/binary"
	"math"

	"dynring/api/cql/fault"
	"dynring/api/cql/plan"
	"dynring/api/cql/schema"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
	"dynring/codec"
	"dynring/table"
)

// place is how far a SELECT has got. As a paging state it is a codec.Token, which has a
// version and a checksum over the table's id and the direction, of
//
//	partition | family | qualifier | rows from this partition | rows in all
//
// It names keys, not stored rows, so it is good on any node and after the row is deleted.
// Limits come from the statement each time, so a forged state cannot lift them.
type place struct {
	key       []byte
	family    string // none: after the whole partition
	qualifier []byte
	taken     int
	returned  int
}

var errPagingState = fault.Invalidf("the paging state is damaged, or is that of another query; read again from the start")

func pagingScope(s *plan.Select) []byte {
	return codec.AppendBool(append([]byte("cql"), s.Table.ID[:]...), s.Reversed)
}

func (p place) encode(s *plan.Select) []byte {
	b := codec.AppendBytes(codec.AppendBytes(codec.AppendBytes(nil, p.key), p.family), p.qualifier)
	return []byte(codec.Token(pagingScope(s), binary.AppendUvarint(binary.AppendUvarint(b, uint64(p.taken)), uint64(p.returned))))
}

func decodePlace(s *plan.Select, state []byte) (place, error) {
	payload, err := codec.OpenToken(pagingScope(s), string(state))
	r := codec.NewReader(payload)
	count := func() int { return int(min(r.Uvarint(), math.MaxInt64/2)) }
	p := place{r.Bytes(), string(r.Bytes()), r.Bytes(), count(), count()}
	if err != nil || r.Finish() != nil || len(p.key) == 0 || len(p.key)+len(p.qualifier) > table.MaxKeySize ||
		p.family != "" && p.family != schema.RowFamily && p.family != schema.StaticFamily {
		return place{}, errPagingState
	}
	return p, nil
}

// describe returns a page of a DESCRIBE. Its paging state is the number of rows so far, and
// is good only while the schema stays the same.
func (e *Engine) describe(ctx context.Context, d *syntax.Describe, o *Options) (Result, error) {
	s, err := e.visibleSchema(o)
	if err != nil {
		return Result{}, err
	}
	all, err := e.cfg.Describe(ctx, s, o.Keyspace, d)
	if err != nil {
		return Result{}, readFault(err, o.Consistency, 1)
	}
	page, done := *all, 0
	page.Kind, page.ColumnsChanged = Rows, true
	if len(o.PagingState) > 0 {
		payload, err := codec.OpenToken(s.Version[:], string(o.PagingState))
		if err != nil || len(payload) != 4 || uint64(binary.BigEndian.Uint32(payload)) > uint64(all.RowCount) {
			return Result{}, fault.Invalidf("the schema has changed since the previous page, or the paging state is damaged; DESCRIBE again")
		}
		done = int(binary.BigEndian.Uint32(payload))
		page.Rows, page.RowCount = skipValues(page.Rows, done*len(page.Columns)), page.RowCount-done
	}
	if 0 < o.PageSize && o.PageSize < page.RowCount {
		rest := skipValues(page.Rows, o.PageSize*len(page.Columns))
		page.Rows, page.RowCount = page.Rows[:len(page.Rows)-len(rest)], o.PageSize
		page.PagingState = []byte(codec.Token(s.Version[:], types.IntValue(int32(done+o.PageSize))))
	}
	return page, nil
}

func skipValues(rows []byte, n int) []byte {
	for range n {
		_, rows, _ = types.CutSized(rows)
	}
	return rows
}
