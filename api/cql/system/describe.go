package system

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	"dynring/api/cql/fault"
	"dynring/api/cql/query"
	"dynring/api/cql/schema"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
)

// Describe answers a DESCRIBE statement. inUse is the keyspace of USE, if any.
func (r Ring) Describe(_ context.Context, s *schema.Schema, inUse string, d *syntax.Describe) (*query.Result, error) {
	// Those that come with the cluster are listed first.
	keyspaces := slices.DeleteFunc(slices.Clone(s.Keyspaces()), func(k *schema.Keyspace) bool { return !k.Builtin })
	if d.What == syntax.DescribeSchema && !d.Full {
		keyspaces = nil
	}
	for _, k := range s.Keyspaces() {
		if !k.Builtin {
			keyspaces = append(keyspaces, k)
		}
	}
	switch d.What {
	case syntax.DescribeCluster:
		return r.describeCluster(s.Keyspace(inUse))
	case syntax.DescribeSchema:
		out := newListing(true, d.Internals)
		for _, k := range keyspaces {
			out.wholeKeyspace(k)
		}
		return out.Result, nil
	case syntax.DescribeKeyspaces:
		return list(keyspaces, d.What), nil
	case syntax.DescribeTables, syntax.DescribeTypes, syntax.DescribeFunctions, syntax.DescribeAggregates:
		if inUse != "" {
			keyspaces = slices.DeleteFunc(keyspaces, func(k *schema.Keyspace) bool { return k.Name != inUse })
		}
		return list(keyspaces, d.What), nil
	}
	return describeOne(s, inUse, *d)
}

func list(keyspaces []*schema.Keyspace, what syntax.DescribeKind) *query.Result {
	out := newListing(false, false)
	for _, k := range keyspaces {
		switch what {
		case syntax.DescribeKeyspaces:
			out.keyspace(k)
		case syntax.DescribeTables:
			for _, t := range k.Tables {
				out.table(t)
			}
		case syntax.DescribeTypes:
			for _, t := range k.Types {
				out.userType(t)
			}
		}
	}
	return out.Result
}

func describeOne(s *schema.Schema, inUse string, d syntax.Describe) (*query.Result, error) {
	if d.What == syntax.DescribeAny && d.Keyspace == "" && (inUse == "" || s.Keyspace(d.Name) != nil) {
		d.What, d.Keyspace = syntax.DescribeKeyspace, d.Name
	}
	name := cmp.Or(d.Keyspace, inUse)
	if name == "" {
		return nil, fault.Invalidf("no keyspace is named, and none is in use; write KEYSPACE.NAME, or USE one")
	}
	k := s.Keyspace(name)
	if k == nil {
		return nil, fault.Invalidf("keyspace '%s' not found", name)
	}
	out := newListing(true, d.Internals)
	switch {
	case d.What == syntax.DescribeKeyspace && d.Only:
		out.keyspace(k)
	case d.What == syntax.DescribeKeyspace:
		out.wholeKeyspace(k)
	case (d.What == syntax.DescribeTable || d.What == syntax.DescribeAny) && k.Table(d.Name) != nil:
		out.table(k.Table(d.Name))
	case d.What == syntax.DescribeType && k.Type(d.Name) != nil:
		out.userType(k.Type(d.Name))
	default:
		return nil, fault.Invalidf("'%s' not found in keyspace '%s'", d.Name, name)
	}
	return out.Result, nil
}

func describedColumn(name string, t *types.Type) query.ColumnSpec {
	return query.ColumnSpec{Keyspace: "system", Table: "describe", Name: name, Type: t}
}

func newResult(textColumns ...string) *query.Result {
	result := &query.Result{Kind: query.Rows}
	for _, name := range textColumns {
		result.Columns = append(result.Columns, describedColumn(name, types.Text))
	}
	return result
}

// describeCluster also says who holds each range of a keyspace, if one is given.
func (r Ring) describeCluster(k *schema.Keyspace) (*query.Result, error) {
	m, err := r.current()
	if err != nil {
		return nil, err
	}
	result := newResult("cluster", "partitioner", "snitch")
	values := [][]byte{[]byte(clusterName(m)), []byte("Murmur3Partitioner"), []byte("GossipingPropertyFileSnitch")}
	if k != nil && !k.Builtin {
		copies, _ := strconv.Atoi(cmp.Or(k.Replication["replication_factor"], k.Replication[Datacenter])) // checked when it was set
		owners := map[string][]string{}
		for _, token := range m.Ring().Tokens() {
			end := strconv.FormatInt(int64(token), 10)
			for _, id := range m.Ring().Owners(token, copies) {
				n, _ := r.Directory.Node(id)
				owners[end] = append(owners[end], netip.AddrPortFrom(n.IP(), n.PeerPort).String())
			}
		}
		var pairs [][]byte
		for _, end := range slices.Sorted(maps.Keys(owners)) {
			pairs = append(pairs, []byte(end), types.TextListValue(owners[end]))
		}
		ownership := types.MapOf(types.Text, types.ListOf(types.Text)).Freeze()
		result.Columns = append(result.Columns, describedColumn("range_ownership", ownership))
		values = append(values, ownership.Join(pairs))
	}
	result.AppendRow(values...)
	return result, nil
}

// listing has a row for each keyspace, type or table.
type listing struct {
	*query.Result
	statements, internals bool
}

func newListing(statements, internals bool) listing {
	columns := []string{"keyspace_name", "type", "name"}
	if statements {
		columns = append(columns, "create_statement")
	}
	return listing{newResult(columns...), statements, internals}
}

func (l listing) add(keyspace, kind, name string, create func() string) {
	values := [][]byte{[]byte(types.QuoteName(keyspace)), []byte(kind), []byte(types.QuoteName(name))}
	if l.statements {
		values = append(values, []byte(create()))
	}
	l.AppendRow(values...)
}

func (l listing) keyspace(k *schema.Keyspace) {
	l.add(k.Name, "keyspace", k.Name, func() string { return createKeyspace(k) })
}

func (l listing) userType(t *types.Type) {
	l.add(t.Keyspace, "type", t.Name, func() string { return createType(t) })
}

func (l listing) table(t *schema.Table) {
	l.add(t.Keyspace, "table", t.Name, func() string { return createTable(t, l.internals) })
}

// wholeKeyspace puts each type after those that it uses, so that the statements can be run in order.
func (l listing) wholeKeyspace(k *schema.Keyspace) {
	l.keyspace(k)
	listed := map[string]bool{}
	var visit func(t *types.Type)
	visit = func(t *types.Type) {
		if t.Kind == types.KindUDT && listed[t.Name] {
			return
		}
		for _, elem := range t.Elems {
			visit(elem)
		}
		if t.Kind == types.KindUDT {
			listed[t.Name] = true
			l.userType(k.Type(t.Name))
		}
	}
	for _, t := range k.Types {
		visit(t)
	}
	for _, t := range k.Tables {
		l.table(t)
	}
}
