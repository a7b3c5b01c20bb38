package plan

import (
	"bytes"
	"slices"

	"dynring/api/cql/expr"
	"dynring/api/cql/fault"
	"dynring/api/cql/layout"
	"dynring/api/cql/schema"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
	"dynring/table"
)

// edit is a change to one column.
type edit struct {
	column *schema.Column
	name   []byte     // of the field or, for a whole collection, the start of its fields' names
	key    *expr.Term // of c[key]
	value  *expr.Term // nil in a DELETE
	do     func(e *edit, w *rowWriter, value []byte) error
}

func planEdit(c *expr.Compiler, column *schema.Column, source syntax.Edit) (e edit, err error) {
	e = edit{column: column, name: layout.Name(column)}
	name, t := column.Name, column.Type
	switch action := source.Action; {
	case source.Whole() && (action == syntax.Assign || action == syntax.Erase):
		if e.do = putField; t.MultiCell() {
			e.do = replaceParts
		}
	case !t.MultiCell():
		return e, fault.Invalidf("%s is of type %s, so it can be changed only as a whole", name, t)
	case source.Field != "":
		i, err := expr.FieldIndex(t, source.Field)
		if err != nil {
			return e, err
		}
		e.do, e.name, name, t = putField, layout.FieldName(column, i), name+"."+source.Field, t.Elems[i]
	case source.Key != nil && t.Kind == types.KindList:
		e.key, err = c.Term(source.Key, "idx("+name+")", types.Int)
		e.do, name, t = putAtIndex, "value("+name+")", t.Elems[0]
	case source.Key != nil && t.Kind == types.KindMap:
		e.key, err = c.Term(source.Key, "key("+name+")", t.Elems[0])
		e.do, name, t = putAtKey, "value("+name+")", t.Elems[1]
	case source.Key != nil && t.Kind == types.KindSet && action == syntax.Erase:
		e.key, err = c.Term(source.Key, "value("+name+")", t.Elems[0])
		e.do = putAtKey
	case action == syntax.Add && t.IsCollection():
		e.do = appendParts
	case action == syntax.Prepend && t.Kind == types.KindList:
		e.do = prependParts
	case action == syntax.Subtract && t.Kind == types.KindList:
		e.do = removeValues
	case action == syntax.Subtract && t.IsCollection():
		e.do, t = removeKeys, types.SetOf(t.Elems[0])
	default:
		return e, fault.Invalidf("%s is of type %s, which cannot be changed in this way", name, t)
	}
	if err == nil {
		e.value, err = optional(c, source.Value, name, t)
	}
	return e, err
}

// apply adds the edit's ops. An unset value changes nothing, nor does the DELETE of an unset element of a list or set.
func (e *edit) apply(w *rowWriter) (err error) {
	var value []byte
	if e.value != nil {
		if e.value.Unset(w.env) {
			return e.checkKey(w)
		}
		if value, err = e.value.Eval(w.env); err != nil {
			return err
		}
	} else if e.key != nil && e.key.Unset(w.env) && e.column.Type.Kind != types.KindMap {
		return nil
	}
	return e.do(e, w, value)
}

// checkKey refuses a bad key or index even where there is nothing to put there.
func (e *edit) checkKey(w *rowWriter) (err error) {
	if e.key != nil && e.column.Type.Kind == types.KindList {
		_, err = e.nameAtIndex(w)
	} else if e.key != nil {
		_, err = e.evalKey(w)
	}
	return err
}

func putField(e *edit, w *rowWriter, value []byte) error {
	w.put(e.name, value)
	return nil
}

// replaceParts deletes the old parts just before the new ones' timestamp, as a delete would win a tie.
func replaceParts(e *edit, w *rowWriter, value []byte) error {
	if e.value == nil {
		w.clear(e.name, w.timestamp)
		return nil
	}
	w.clear(e.name, w.timestamp-1)
	return appendParts(e, w, value)
}

func appendParts(e *edit, w *rowWriter, value []byte) error  { return e.addParts(w, value, 1) }
func prependParts(e *edit, w *rowWriter, value []byte) error { return e.addParts(w, value, -1) }

func (e *edit) addParts(w *rowWriter, value []byte, direction int64) error {
	parts := e.column.Type.Split(value)
	if len(parts) > table.MaxOps*len(e.column.Type.Elems) {
		return fault.Invalidf("one write can give %s at most %d elements; add them in parts, or freeze the column", e.column.Name, table.MaxOps)
	}
	var place layout.ListPlace
	if e.column.Type.Kind == types.KindList {
		now, err := w.env.Timestamp()
		if err != nil {
			return err
		}
		place = layout.ListPlace{Time: direction * now, Random: w.env.Random()}
	}
	layout.Parts(e.column, parts, place, w.set)
	return nil
}

func removeKeys(e *edit, w *rowWriter, keys []byte) error {
	for _, key := range e.value.Type.Split(keys) {
		w.put(layout.ElementName(e.column, key), nil)
		if err := w.checkSize(); err != nil {
			return err
		}
	}
	return nil
}

func (e *edit) evalKey(w *rowWriter) ([]byte, error) {
	key, err := e.key.Eval(w.env)
	if err == nil && key == nil {
		err = fault.Invalidf("what is between the brackets of %s[] cannot be null", e.column.Name)
	}
	return key, err
}

func putAtKey(e *edit, w *rowWriter, value []byte) error {
	key, err := e.evalKey(w)
	if err != nil {
		return err
	}
	if value == nil {
		w.put(layout.ElementName(e.column, key), nil)
	} else {
		layout.Parts(e.column, [][]byte{key, value}, layout.ListPlace{}, w.set)
	}
	return nil
}

// elements reads a list, as the statement's edits so far would leave it.
func (e *edit) elements(w *rowWriter) ([]table.Field, error) {
	stored, err := w.Reader.Fields(w.table, w.current.Row, w.family, w.qualifier)
	row := layout.NewRow(w.table)
	row.SetRow(w.qualifier, stored)
	elements := slices.Clone(row.Fields(e.column))
	for _, op := range w.current.Ops[w.firstOp:] {
		if !bytes.HasPrefix(op.Field, e.name) {
			continue
		}
		field := table.Field{Name: op.Field, Value: op.Value, Timestamp: op.Timestamp}
		switch i, found := slices.BinarySearchFunc(elements, op.Field, func(f table.Field, name []byte) int { return bytes.Compare(f.Name, name) }); {
		case found && elements[i].Timestamp > op.Timestamp:
		case found && op.Kind == table.Set:
			elements[i] = field
		case found:
			elements = slices.Delete(elements, i, i+1)
		case op.Kind == table.Set:
			elements = slices.Insert(elements, i, field)
		}
	}
	return elements, err
}

// nameAtIndex returns the name of the field that holds l[i].
func (e *edit) nameAtIndex(w *rowWriter) ([]byte, error) {
	key, err := e.evalKey(w)
	if err != nil {
		return nil, err
	}
	elements, err := e.elements(w)
	if err != nil {
		return nil, err
	}
	i := int(types.Int64(key))
	if i < 0 || i >= len(elements) {
		return nil, fault.Invalidf("the list %s has no index %d, as it has %d elements", e.column.Name, i, len(elements))
	}
	return elements[i].Name, nil
}

func putAtIndex(e *edit, w *rowWriter, value []byte) error {
	name, err := e.nameAtIndex(w)
	if err == nil {
		w.put(name, value)
	}
	return err
}

func removeValues(e *edit, w *rowWriter, list []byte) error {
	elements, err := e.elements(w)
	if err != nil {
		return err
	}
	t := e.column.Type
	unwanted := slices.SortedFunc(slices.Values(t.Split(list)), t.Elems[0].Compare)
	for _, element := range elements {
		if _, found := slices.BinarySearchFunc(unwanted, element.Value, t.Elems[0].Compare); found {
			w.put(element.Name, nil)
		}
	}
	return nil
}
