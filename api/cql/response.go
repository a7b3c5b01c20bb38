package cql

import (
	"errors"
	"slices"

	"dynring/api/cql/fault"
	"dynring/api/cql/frame"
	"dynring/api/cql/query"
	"dynring/api/cql/schema"
)

func asFault(err error) *fault.Error {
	if f, ok := errors.AsType[*fault.Error](err); ok {
		return f
	}
	return &fault.Error{Code: fault.Server, Message: err.Error()}
}

// appendError appends the body of ERROR. Drivers decide from the fields after the message whether to try again.
func appendError(dst []byte, f *fault.Error, statementID []byte) []byte {
	dst = frame.AppendString(frame.AppendInt(dst, f.Code), f.Message)
	switch f.Code {
	case fault.Unavailable:
		return frame.AppendInt(frame.AppendInt(frame.AppendShort(dst, f.Consistency), f.Required), f.Have)
	case fault.ReadTimeout, fault.ReadFailure, fault.WriteTimeout, fault.WriteFailure:
		return appendShortfall(dst, f)
	case fault.AlreadyExists:
		return frame.AppendString(frame.AppendString(dst, f.Keyspace), f.Table)
	case fault.Unprepared:
		return frame.AppendString(dst, string(statementID))
	}
	return dst
}

func appendShortfall(dst []byte, f *fault.Error) []byte {
	dst = frame.AppendInt(frame.AppendInt(frame.AppendShort(dst, f.Consistency), f.Have), f.Required)
	if f.Code == fault.ReadFailure || f.Code == fault.WriteFailure {
		dst = frame.AppendInt(dst, f.Failures)
	}
	switch {
	case f.Code == fault.WriteTimeout || f.Code == fault.WriteFailure:
		return frame.AppendString(dst, f.WriteType)
	case f.DataPresent:
		return append(dst, 1)
	}
	return append(dst, 0)
}

func appendResult(dst []byte, result *query.Result, skipColumns bool) []byte {
	dst = frame.AppendInt(dst, result.Kind)
	switch result.Kind {
	case query.Rows:
		dst = appendRowsMetadata(dst, result.Columns, result.PagingState, skipColumns)
		return append(frame.AppendInt(dst, result.RowCount), result.Rows...)
	case query.SetKeyspace:
		return frame.AppendString(dst, result.Keyspace)
	case query.SchemaChange:
		return appendChange(dst, result.Change)
	}
	return dst
}

func appendChange(dst []byte, c schema.Change) []byte {
	dst = frame.AppendString(frame.AppendString(frame.AppendString(dst, c.Kind), c.Target), c.Keyspace)
	if c.Target == "KEYSPACE" {
		return dst
	}
	return frame.AppendString(dst, c.Name)
}

func appendPrepared(dst []byte, id statementID, s *query.Statement) []byte {
	const kindPrepared = 4
	dst = frame.AppendString(frame.AppendInt(dst, kindPrepared), string(id[:]))
	flags := tableFlag(s.Binds)
	dst = frame.AppendInt(frame.AppendInt(frame.AppendInt(dst, flags), len(s.Binds)), len(s.PartitionKey))
	for _, position := range s.PartitionKey {
		dst = frame.AppendShort(dst, position)
	}
	dst = appendColumns(dst, s.Binds, flags)
	return appendRowsMetadata(dst, s.Columns, nil, s.Columns == nil)
}

func appendRowsMetadata(dst []byte, columns []query.ColumnSpec, pagingState []byte, skipColumns bool) []byte {
	flags := frame.NoMetadata
	if !skipColumns {
		flags = tableFlag(columns)
	}
	if pagingState != nil {
		flags |= frame.MorePages
	}
	dst = frame.AppendInt(frame.AppendInt(dst, flags), len(columns))
	if pagingState != nil {
		dst = frame.AppendBytes(dst, pagingState)
	}
	if skipColumns {
		return dst
	}
	return appendColumns(dst, columns, flags)
}

func tableFlag(columns []query.ColumnSpec) int32 {
	elsewhere := func(c query.ColumnSpec) bool { return c.Keyspace != columns[0].Keyspace || c.Table != columns[0].Table }
	if len(columns) == 0 || slices.ContainsFunc(columns, elsewhere) {
		return 0
	}
	return frame.OneTable
}

func appendColumns(dst []byte, columns []query.ColumnSpec, flags int32) []byte {
	for i, c := range columns {
		if i == 0 || flags&frame.OneTable == 0 {
			dst = frame.AppendString(frame.AppendString(dst, c.Keyspace), c.Table)
		}
		dst = c.Type.AppendOption(frame.AppendString(dst, c.Name))
	}
	return dst
}
