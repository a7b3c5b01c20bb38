package rest

import (
	"strings"

	"dynring/auth"
	"dynring/table"
)

// onColumn is for a route whose path names a table, a row and a column.
func onColumn(right auth.Right) need {
	return func(c *call) error {
		family, _, _ := strings.Cut(c.args[2], ":")
		return c.require(right, auth.Family(c.args[0], family))
	}
}

// onSomeFamily lets in whoever has the right on any of the table. The families that the
// request names are checked once they are known, by readableColumns or requireChanges.
func onSomeFamily(right auth.Right) need {
	return func(c *call) error {
		if whole := auth.Table(c.args[0]); !c.login.CanSome(right, whole) {
			return c.require(right, whole)
		}
		return nil
	}
}

// readableColumns refuses a query that names a family which the caller may not read. One
// that names none gets those that it may.
func (c *call) readableColumns(q table.Query) (columns []table.Columns, err error) {
	name := q.Table.Name
	if c.login.Can(auth.Read, auth.Table(name)) {
		return q.Columns, nil
	}
	if q.Columns == nil {
		for _, f := range q.Table.Families {
			q.Columns = append(q.Columns, table.Columns{Family: f.Name})
		}
	}
	for _, chosen := range q.Columns {
		if err := c.require(auth.Read, auth.Family(name, chosen.Family)); err == nil {
			columns = append(columns, chosen)
		} else if c.query.Has("column") {
			return nil, err
		}
	}
	if columns == nil { // which would mean all
		return nil, c.require(auth.Read, auth.Table(name))
	}
	return columns, nil
}

// requireChanges refuses all of the changes if one step is not allowed. The delete of a row
// has no family, and so needs the whole table.
func (c *call) requireChanges(changes []table.Change) error {
	if c.login.Can(auth.Write, auth.Table(c.args[0])) {
		return nil
	}
	for _, change := range changes {
		for i := range change.Ops {
			if err := c.require(auth.Write, auth.Family(change.Table.Name, change.Ops[i].Family)); err != nil {
				return err
			}
		}
	}
	return nil
}
