package rest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"dynring/api/wire"
	"dynring/record"
	"dynring/table"
)

func (a tableAPI) deleteRow(c *call) error {
	w, err := a.writeOf(c)
	if err != nil {
		return err
	}
	for _, name := range []string{"column_start", "column_end"} {
		if c.query.Has(name) && c.query.Get(name) == "" { // an unset shell variable must not widen a delete
			return invalid("the parameter %s is empty; give it a value or leave it out", name)
		}
	}
	columns, err := columnsOf(c, w.table)
	if err != nil {
		return err
	}
	if columns == nil {
		return w.writeOps(c, table.Op{Kind: table.DeleteRow})
	}
	ops := make([]table.Op, len(columns))
	for i, chosen := range columns {
		ops[i] = deletionOf(chosen)
	}
	return w.writeOps(c, ops...)
}

// deletionOf picks the cheapest kind of delete: every read of a row pays for its ranges.
func deletionOf(c table.Columns) table.Op {
	switch {
	case len(c.Start)+len(c.End) == 0:
		return table.Op{Kind: table.DeleteFamily, Family: c.Family}
	case bytes.Equal(c.End, record.After(c.Start)):
		return table.Op{Kind: table.DeleteColumn, Family: c.Family, Qualifier: c.Start}
	}
	return table.Op{Kind: table.DeleteRange, Family: c.Family, Qualifier: c.Start, End: c.End}
}

func (a tableAPI) changeRow(c *call) error {
	var body wire.Change
	w, err := a.readChanges(c, &body)
	if err != nil {
		return err
	}
	if err := checkSteps(stepsOf(body)); err != nil {
		return err
	}
	change, err := w.decodeChange([]byte(c.args[1]), body)
	if err != nil {
		return err
	}
	return w.write(c, change)
}

func (a tableAPI) changeRows(c *call) error {
	var body wire.RowChanges
	w, err := a.readChanges(c, &body)
	if err != nil {
		return err
	}
	steps := 0
	for _, row := range body.Rows {
		steps += stepsOf(row.Change)
	}
	if err := checkSteps(steps); err != nil {
		return err
	}
	changes, seen := make([]table.Change, len(body.Rows)), make(map[string]int, len(body.Rows))
	for i, row := range body.Rows {
		key, err := wire.Bytes(row.RowKey).Decode("row")
		if err == nil {
			changes[i], err = w.decodeChange(key, row.Change)
		}
		if earlier, repeated := seen[string(key)]; err == nil && repeated {
			err = fmt.Errorf("the row %.100q is also in rows[%d]; join the two changes", key, earlier)
		}
		if err != nil {
			return inStep("rows", i, err)
		}
		seen[string(key)] = i
	}
	return w.write(c, changes...)
}

func (a tableAPI) readChanges(c *call, into any) (tableWrite, error) {
	w, err := a.writeOf(c)
	if err != nil {
		return w, err
	}
	body, err := c.readBody(wire.MaxBatchBytes)
	if err != nil {
		return w, err
	}
	// Decoding would turn a body of "{},{},..." into gigabytes before its steps could be counted.
	const commasInAStep = 8
	if commasIn(body) > commasInAStep*wire.MaxTableSteps {
		return w, errTooManySteps
	}
	return w, c.decodeJSON(body, into)
}

// commasIn counts the commas of a JSON text that are outside its strings.
func commasIn(text []byte) (commas int) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == ',' && !quoted:
			commas++
		}
	}
	return commas
}

var errTooManySteps = tooLarge("a request holds at most %d sets and deletes; send it in parts", wire.MaxTableSteps)

func stepsOf(change wire.Change) int {
	if change.DeleteRow {
		return len(change.Set) + len(change.Delete) + 1
	}
	return len(change.Set) + len(change.Delete)
}

func checkSteps(steps int) error {
	switch {
	case steps == 0:
		return invalid(`the body changes nothing; a change is such as {"set": [{"column": "family:name", "value": "text"}]}`)
	case steps > wire.MaxTableSteps:
		return errTooManySteps
	}
	return nil
}

// inStep says where in the body an error lies. An error of no known kind is bad input.
func inStep(list string, i int, err error) error {
	reply := *httpErrorOf(err)
	if reply.code == wire.CodeInternal {
		return invalid("%s[%d]: %.400v", list, i, err)
	}
	reply.message = fmt.Sprintf("%s[%d]: %s", list, i, reply.message)
	return &reply
}

func (w *tableWrite) decodeChange(row []byte, in wire.Change) (change table.Change, err error) {
	ops := make([]table.Op, len(in.Set), stepsOf(in))
	for i := range in.Set {
		if ops[i], err = w.decodeSet(&in.Set[i]); err != nil {
			return change, inStep("set", i, err)
		}
	}
	sets := ops
	for i := range in.Delete {
		op, err := decodeDelete(&in.Delete[i])
		if err == nil {
			op.Timestamp, err = w.timeOfDelete(op, in.Delete[i].Timestamp, sets)
		}
		if err != nil {
			return change, inStep("delete", i, err)
		}
		ops = append(ops, op)
	}
	if in.DeleteRow {
		op := table.Op{Kind: table.DeleteRow}
		op.Timestamp, err = w.timeOfDelete(op, nil, sets)
		ops = append(ops, op)
	}
	return table.Change{Table: w.table, Row: row, Ops: ops, Indivisible: true}, err
}

func (w *tableWrite) decodeSet(in *wire.Set) (op table.Op, err error) {
	column, err := wire.Bytes(in.Column).Decode("column")
	if err != nil {
		return op, err
	}
	if op.Family, op.Qualifier, err = splitColumn(string(column)); err != nil {
		return op, err
	}
	if op.Value, err = in.Decode(); err != nil {
		return op, err
	}
	if op.Expires, err = w.expiryOf(in); err != nil {
		return op, err
	}
	op.Timestamp, err = w.timeOf(in.Timestamp)
	return op, err
}

func (w *tableWrite) expiryOf(in *wire.Set) (record.Time, error) {
	switch {
	case in.Expires.IsZero() && in.TTL == nil:
		return 0, nil
	case in.TTL == nil:
		return max(record.TimeOf(in.Expires), 1), nil // zero would mean the family's
	case !in.Expires.IsZero():
		return 0, errors.New(`both "ttl" and "expires" are given; keep one`)
	}
	ttl, err := wire.ParseTTL(*in.TTL)
	if err != nil {
		return 0, fmt.Errorf(`"ttl": %w`, err)
	}
	return w.expiryAfter(ttl)
}

func decodeDelete(in *wire.Delete) (table.Op, error) {
	column, badColumn := wire.Bytes(in.Column).Decode("column")
	start, badStart := wire.Bytes(in.Start).OrEmpty("start")
	end, badEnd := wire.Bytes(in.End).OrEmpty("end")
	if err := cmp.Or(badColumn, badStart, badEnd); err != nil {
		return table.Op{}, err
	}
	family, qualifier, single := strings.Cut(string(column), ":")
	switch {
	case !single:
		return deletionOf(table.Columns{Family: family, Start: start, End: end}), nil
	case len(start)+len(end) > 0:
		return table.Op{}, fmt.Errorf(`"start" and "end" bound the qualifiers of a family, but %.100q is one column; give the family alone`, column)
	}
	return deletionOf(table.Column(family, []byte(qualifier))), nil
}

// timeOfDelete puts a delete that has no timestamp just before the earliest of the sets
// that it would otherwise hide.
func (w *tableWrite) timeOfDelete(deletion table.Op, own *int64, sets []table.Op) (int64, error) {
	var earliest *int64
	for i := 0; own == nil && i < len(sets); i++ {
		if set := &sets[i]; (earliest == nil || set.Timestamp < *earliest) && covers(&deletion, set) {
			earliest = &set.Timestamp
		}
	}
	if earliest != nil {
		return *earliest - 1, nil
	}
	return w.timeOf(own)
}

func covers(deletion, set *table.Op) bool {
	switch {
	case deletion.Kind == table.DeleteRow:
		return true
	case deletion.Family != set.Family:
		return false
	case deletion.Kind == table.DeleteColumn:
		return bytes.Equal(deletion.Qualifier, set.Qualifier)
	}
	return bytes.Compare(deletion.Qualifier, set.Qualifier) <= 0 && (len(deletion.End) == 0 || bytes.Compare(set.Qualifier, deletion.End) < 0)
}
