package query

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"dynring/api/cql/expr"
	"dynring/api/cql/layout"
	"dynring/api/cql/plan"
	"dynring/api/cql/schema"
	"dynring/api/cql/types"
	"dynring/table"
)

// fullPageSize ends a page in bytes, whatever its size in rows.
const fullPageSize = 16 << 20

var errPageFull = errors.New("the page is full")

// collector turns stored rows, in order, into one page of a result.
type collector struct {
	*plan.Select
	env    expr.Env
	filter plan.Filter
	result Result
	cover  func(size int) error

	limit, perPartition int
	pageSize            int
	paged               bool
	cannotPage          bool // pages are asked for, but all rows must be sorted first
	returned            int  // by earlier pages

	row        layout.Row
	partition  []byte // the one at hand, or nil
	hasStatics bool
	taken      int   // rows or groups from it, over all pages
	at         place // of the last row that was used

	group    group
	unsorted []unsortedRow
}

// group is the rows that are being folded into one.
type group struct {
	open         bool
	prefix       []byte     // of their qualifiers
	first        layout.Row // gives the selectors that are not aggregates their values
	accumulators []expr.Accumulator
}

// unsortedRow is where a row is in the result, and what it is to be sorted by.
type unsortedRow struct {
	key        []byte
	start, end int
}

func (c *collector) begin(s *plan.Select, env expr.Env, o *Options) (err error) {
	c.Select, c.env, c.row, c.pageSize = s, env, layout.NewRow(s.Table), math.MaxInt
	c.env.Row, c.cover = &c.row, o.Cover
	if c.limit, c.perPartition, err = s.Limits(&c.env); err != nil {
		return err
	}
	if c.filter, err = s.Where.Filter(&c.env); err != nil {
		return err
	}
	if s.SortBy != nil {
		c.cannotPage = o.PageSize > 0 && (c.limit > o.PageSize || s.Grouped || s.Totals())
		if !s.Totals() {
			c.perPartition = min(c.perPartition, c.limit)
		}
	}
	if s.SortBy != nil || s.Totals() {
		return nil
	}
	if c.paged = o.PageSize > 0; c.paged {
		c.pageSize = o.PageSize
	}
	if len(o.PagingState) > 0 {
		c.at, err = decodePlace(s, o.PagingState)
		c.returned = c.at.returned
	}
	return err
}

// room returns how many more rows the page can take.
func (c *collector) room() int {
	if c.SortBy != nil { // the limit applies once they are sorted
		return math.MaxInt
	}
	return max(min(c.limit-c.returned, c.pageSize)-c.result.RowCount, 0)
}

func (c *collector) addPage(partitions []table.Row) error {
	for _, p := range partitions {
		if !bytes.Equal(p.Key, c.partition) {
			if err := c.leave(); err != nil {
				return err
			}
			c.enter(p.Key)
		}
		for i := range p.Cells {
			if cell := &p.Cells[i]; cell.Family == schema.StaticFamily {
				c.addStatics(cell.Fields)
			} else if c.row.SetRow(cell.Qualifier, cell.Fields) {
				if err := c.addRow(cell); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (c *collector) enter(key []byte) {
	c.partition = key
	c.row.SetPartition(key)
}

func (c *collector) addStatics(fields []table.Field) { c.hasStatics = c.row.SetStatics(fields) }

// leave ends the partition at hand, if any.
func (c *collector) leave() (err error) {
	if c.ShowsLoneStatics && c.hasStatics && c.taken == 0 {
		c.row.SetRow(nil, nil)
		err = c.addRow(&table.Cell{})
	}
	if err == nil && c.Grouped && c.group.open {
		err = c.closeGroup()
	}
	c.partition, c.hasStatics, c.taken = nil, false, 0
	return err
}

// addRow takes the row at hand, which came from the cell.
func (c *collector) addRow(cell *table.Cell) error {
	if !c.filter.Passes(&c.row) {
		return nil
	}
	sameGroup := c.Grouped && c.group.open && bytes.Equal(c.row.Prefix(c.GroupWidth), c.group.prefix)
	if !sameGroup {
		if c.Grouped && c.group.open {
			if err := c.closeGroup(); err != nil {
				return err
			}
		}
		if c.taken >= c.perPartition {
			return nil
		}
		c.taken++
	}
	c.at = place{key: c.partition, family: cell.Family, qualifier: cell.Qualifier, taken: c.taken}
	if !c.Grouped && !c.Totals() {
		return c.emit(cell.Fields)
	}
	if !c.group.open {
		c.openGroup()
	}
	for i, a := range c.Aggregates {
		value, err := a.Arg.Eval(&c.env)
		if value != nil && err == nil {
			err = c.group.accumulators[i].Add(value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) openGroup() {
	c.group = group{open: true, prefix: c.row.Prefix(c.GroupWidth), first: c.row.Clone()}
	for _, a := range c.Aggregates {
		c.group.accumulators = append(c.group.accumulators, a.New())
	}
}

func (c *collector) closeGroup() error {
	c.group.open, c.env.Row, c.env.Aggregated = false, &c.group.first, nil
	for _, a := range c.group.accumulators {
		c.env.Aggregated = append(c.env.Aggregated, a.Result())
	}
	err := c.emit(nil)
	c.env.Row = &c.row
	return err
}

// emit adds a row to the result. fields are only for guessing its size.
func (c *collector) emit(fields []table.Field) error {
	rows := c.result.Rows
	if rows == nil {
		size := len(c.partition) + len(c.at.qualifier) + 4*len(c.Selectors)
		for i := range fields {
			size += len(fields[i].Value)
		}
		rows = make([]byte, 0, size)
	}
	for _, selector := range c.Selectors {
		value, err := selector.Eval(&c.env)
		if err != nil {
			return err
		}
		if need := len(value) + 4; len(rows)+need > MaxResultSize {
			return errResultSize
		} else if len(rows)+need > cap(rows) {
			if err := c.makeRoom(len(rows) + need); err != nil {
				return err
			}
			rows = slices.Grow(rows, max(need, len(rows))) // append grows large slices by too little
		}
		rows = types.AppendSized(rows, value)
	}
	if c.SortBy != nil {
		c.unsorted = append(c.unsorted, unsortedRow{c.sortKey(), len(c.result.Rows), len(rows)})
	}
	if err := c.makeRoom(len(rows)); err != nil {
		return err
	}
	c.result.Rows = rows
	if c.result.RowCount++; c.room() == 0 || c.paged && len(rows) >= fullPageSize {
		return errPageFull
	}
	return nil
}

func (c *collector) makeRoom(size int) error {
	if c.cover == nil {
		return nil
	}
	return c.cover(size)
}

func (c *collector) sortKey() (key []byte) {
	for _, column := range c.SortBy {
		if value := c.env.Row.Value(column); value != nil {
			key = layout.AppendClustering(key, column, value)
		}
	}
	return key
}

// finish completes the result. full says that reading stopped before the end.
func (c *collector) finish(full bool) error {
	switch {
	case c.Totals():
		if !c.group.open {
			c.row.SetPartition(nil)
			c.openGroup()
		}
		if err := c.closeGroup(); !errors.Is(err, errPageFull) {
			return err
		}
	case c.SortBy != nil:
		c.sort()
	case full && c.returned+c.result.RowCount < c.limit:
		c.at.returned = c.returned + c.result.RowCount
		c.result.PagingState = c.at.encode(c.Select)
	}
	return nil
}

func (c *collector) sort() {
	slices.SortStableFunc(c.unsorted, func(a, b unsortedRow) int {
		if c.Reversed {
			a, b = b, a
		}
		return bytes.Compare(a.key, b.key)
	})
	c.result.RowCount = min(c.result.RowCount, c.limit)
	var rows []byte
	for _, row := range c.unsorted[:c.result.RowCount] {
		rows = append(rows, c.result.Rows[row.start:row.end]...)
	}
	c.result.Rows = rows
}
