package plan

import (
	"cmp"
	"math"
	"slices"

	"dynring/api/cql/expr"
	"dynring/api/cql/fault"
	"dynring/api/cql/schema"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
)

// Select is a SELECT.
type Select struct {
	Table      *schema.Table
	Where      *Where
	Selectors  []*expr.Term
	Aggregates []expr.Aggregate

	Reversed bool // the rows of a partition come against their stored order
	// SortBy is the ORDER BY, if the rows of several partitions have to be merged by it.
	SortBy []*schema.Column
	// Grouped makes one result of the rows that agree in their partition and first GroupWidth clustering columns.
	Grouped    bool
	GroupWidth int

	// ReadsStatics is false if they can have no effect on the result.
	ReadsStatics bool
	// ShowsLoneStatics makes a row of a partition that has only static values.
	ShowsLoneStatics bool
	// OneRow says that each partition has at most one row to read.
	OneRow bool
	// AllRowsCount says that every stored row within the ranges becomes a row of the result.
	AllRowsCount bool

	distinct            bool
	limit, perPartition *expr.Term
}

// Totals reports whether all rows are folded into one.
func (s *Select) Totals() bool { return len(s.Aggregates) > 0 && !s.Grouped }

// Limits returns the most rows of the result, in all and from one partition.
func (s *Select) Limits(env *expr.Env) (total, perPartition int, err error) {
	total, errTotal := limit(s.limit, env)
	if perPartition, err = limit(s.perPartition, env); s.distinct {
		perPartition = 1
	}
	return total, perPartition, cmp.Or(errTotal, err)
}

func limit(t *expr.Term, env *expr.Env) (int, error) {
	switch n, given, null, err := number(t, env); {
	case err != nil:
		return 0, err
	case null, given && n < 1:
		return 0, fault.Invalidf("LIMIT must be at least 1")
	case given:
		return int(n), nil
	default:
		return math.MaxInt, nil
	}
}

func (p *planner) planSelect(source *syntax.Select) (*Select, error) {
	c, err := p.compiler(source.Table)
	if err != nil {
		return nil, err
	}
	s := &Select{Table: c.Table, distinct: source.Distinct}
	if err := p.planSelectors(c, s, source.Selectors); err != nil {
		return nil, err
	}
	if s.Where, err = planWhere(c, source.Where); err != nil {
		return nil, err
	}
	if s.perPartition, err = optional(c, source.PerPartitionLimit, "[per_partition_limit]", types.Int); err != nil {
		return nil, err
	}
	if s.limit, err = optional(c, source.Limit, "[limit]", types.Int); err != nil {
		return nil, err
	}
	w := s.Where
	if err := cmp.Or(w.checkFiltering(source.AllowFiltering), s.planOrder(source.OrderBy), s.planGroups(source.GroupBy), s.checkDistinct(c.Columns)); err != nil {
		return nil, err
	}
	if s.perPartition != nil && (s.distinct || s.Totals()) {
		return nil, fault.Invalidf("PER PARTITION LIMIT goes neither with DISTINCT, nor with aggregates unless there is a GROUP BY")
	}
	if w.restricted[schema.Clustering] && slices.ContainsFunc(c.Columns, isStatic) && !slices.ContainsFunc(c.Columns, ofRows) {
		return nil, fault.Invalidf("a query that selects only static columns cannot restrict clustering columns")
	}
	s.ShowsLoneStatics = s.Table.HasStatics() && !w.restricted[schema.Clustering] && !w.restricted[schema.Regular]
	s.ReadsStatics = s.ShowsLoneStatics || w.restricted[schema.Static] || slices.ContainsFunc(c.Columns, isStatic)
	s.OneRow = w.namesRows() && !slices.ContainsFunc(w.prefix, (*relation).isIn)
	s.AllRowsCount = len(w.filters) == 0 && !s.Grouped && !s.Totals() && len(s.Table.Dropped) == 0 && !hasLossyKey(s.Table)
	p.PartitionKey = keyMarkers(s.Table, w)
	return s, nil
}

func isStatic(c *schema.Column) bool { return c.Kind == schema.Static }
func ofRows(c *schema.Column) bool   { return c.Kind == schema.Clustering || c.Kind == schema.Regular }

func hasLossyKey(t *schema.Table) bool {
	return slices.ContainsFunc(t.Clustering, func(c *schema.Column) bool { return c.Type.Lossy() })
}

// maxNameSize keeps the name that is made up for a long selector within the protocol's 64 KiB.
const maxNameSize = 10_000

func (p *planner) planSelectors(c *expr.Compiler, s *Select, selectors []syntax.Selector) error {
	add := func(name string, t *expr.Term) {
		if len(name) > maxNameSize {
			name = string([]rune(name[:maxNameSize]))
		}
		s.Selectors = append(s.Selectors, t)
		p.Columns = append(p.Columns, expr.Spec{Keyspace: c.Table.Keyspace, Table: c.Table.Name, Name: name, Type: t.Type})
	}
	if len(selectors) == 0 {
		for _, column := range c.Table.Columns {
			add(column.Name, c.Column(column))
		}
	}
	for _, selector := range selectors {
		t, err := c.Term(selector.Expr, "[selection]", nil)
		if err != nil {
			return err
		}
		add(cmp.Or(selector.Alias, selector.Expr.String()), t)
	}
	s.Aggregates = c.Aggregates
	return nil
}

func (w *Where) checkFiltering(allowed bool) error {
	for _, r := range w.filters {
		if r.tuple != nil && (r.isSlice() || r.isIn() && len(r.columns) > 1) {
			return fault.Invalidf("(%s) %s needs = or IN on all the clustering columns before it", r.subject(), r.op)
		}
	}
	if !allowed && (len(w.filters) > 0 || !w.NamesPartitions() && w.restricted[schema.Clustering]) {
		return fault.Invalidf("this query may have to read far more rows than it returns: give = or IN for all of the partition key (%s), "+
			"and restrict only clustering columns, in their order; or add ALLOW FILTERING", names(w.table.PartitionKey, ", "))
	}
	return nil
}

func (s *Select) planOrder(order []syntax.Ordering) error {
	if len(order) == 0 {
		return nil
	}
	if !s.Where.NamesPartitions() {
		return fault.Invalidf("ORDER BY needs = or IN for all of the partition key")
	}
	var columns []*schema.Column
	next := 0
	for _, o := range order {
		c, err := s.Table.Lookup(o.Column)
		if err != nil {
			return err
		}
		if c.Kind != schema.Clustering || !s.Where.fixesAll(s.Table.Clustering, next, c.Position) {
			return fault.Invalidf("ORDER BY takes the clustering columns in their order (%s), and %s is out of place", names(s.Table.Clustering, ", "), c.Name)
		}
		if reversed := o.Descending != c.Descending; len(columns) == 0 {
			s.Reversed = reversed
		} else if reversed != s.Reversed {
			return fault.Invalidf("ORDER BY must keep the table's clustering order in all columns, or reverse it in all")
		}
		columns, next = append(columns, c), c.Position+1
	}
	if slices.ContainsFunc(s.Where.partition, (*relation).isIn) {
		s.SortBy = columns
	}
	return nil
}

// fixesAll reports whether ORDER BY or GROUP BY may skip from one of some columns to another.
func (w *Where) fixesAll(columns []*schema.Column, from, to int) bool {
	return from <= to && !slices.ContainsFunc(columns[from:to], func(c *schema.Column) bool { return !w.isFixed(c) })
}

func (s *Select) planGroups(columns []string) error {
	next := 0
	for _, name := range columns {
		c, err := s.Table.Lookup(name)
		if err != nil {
			return err
		}
		if !c.IsKey() || !s.Where.fixesAll(s.Table.Columns, next, c.Index) {
			return fault.Invalidf("GROUP BY takes the columns of the PRIMARY KEY in their order, and %s is out of place", name)
		}
		next = c.Index + 1
		s.Grouped, s.GroupWidth = true, next-len(s.Table.PartitionKey)
	}
	if s.GroupWidth < 0 {
		return fault.Invalidf("GROUP BY needs all of the partition key: %s", names(s.Table.PartitionKey, ", "))
	}
	return nil
}

func (s *Select) checkDistinct(selected []*schema.Column) error {
	leftOut := func(c *schema.Column) bool { return !slices.Contains(selected, c) }
	switch w := s.Where; {
	case !s.distinct:
	case w.restricted[schema.Clustering], w.restricted[schema.Regular], s.GroupWidth > 0, slices.ContainsFunc(selected, ofRows):
		return fault.Invalidf("SELECT DISTINCT can name only the partition key and static columns")
	case !w.NamesPartitions() && slices.ContainsFunc(s.Table.PartitionKey, leftOut):
		return fault.Invalidf("SELECT DISTINCT must select all of the partition key: %s", names(s.Table.PartitionKey, ", "))
	}
	return nil
}
