package table

func (q Query) CursorScope() []byte { return q.cursorScope() }

func (s *Schema) Epoch() uint64 { return s.m.Epoch }
