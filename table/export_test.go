package table

func (q Query) CursorScope() []byte { return q.cursorScope() }
