package rest

import (
	"bufio"
	"bytes"
	"fmt"
	"sync"

	"dynring/api/wire"
	"dynring/kv"
)

// builtWhole is the size up to which a streamed reply is kept, and so encoded only once.
const builtWhole = 2 << 20

// streamJSON sends JSON that holds stored values, and may be too large to build in memory.
// It may call encode twice: to learn the length, and to send.
func (c *call) streamJSON(status int, encode func(*bufio.Writer)) {
	draft := drafts.Get().(*draft)
	defer draft.release()
	w := draft.writer
	w.Reset(draft)
	pass := func() {
		encode(w)
		fmt.Fprintln(w)
		_ = w.Flush() // a client that has gone needs no answer
	}
	pass()
	c.markJSON()
	if draft.size <= builtWhole {
		c.send(status, draft.kept.Bytes())
		return
	}
	w.Reset(c.begin(status, draft.size))
	pass()
}

// draft counts what is written, and keeps it while it is small.
type draft struct {
	size   int
	kept   bytes.Buffer
	writer *bufio.Writer
}

var drafts = sync.Pool{New: func() any { return &draft{writer: bufio.NewWriterSize(nil, stride)} }}

func (d *draft) release() {
	d.size = 0
	d.kept.Reset()
	d.writer.Reset(nil)
	drafts.Put(d)
}

func (d *draft) Write(p []byte) (int, error) {
	if d.size += len(p); d.size <= builtWhole {
		return d.kept.Write(p)
	}
	d.kept = bytes.Buffer{}
	return len(p), nil
}

// writeObject writes the fields of the struct small, and then those that large writes, unless it is nil.
func writeObject(w *bufio.Writer, large func(), small any) {
	fields, _ := wire.Marshal(small) // the shapes hold nothing that could fail
	fields = fields[:len(fields)-len("}\n")]
	_, _ = w.Write(fields)
	if large != nil {
		if len(fields) > len("{") {
			fmt.Fprint(w, ",")
		}
		large()
	}
	fmt.Fprint(w, "}")
}

// writeArray writes a field that holds n elements.
func writeArray(w *bufio.Writer, name string, n int, element func(i int)) {
	fmt.Fprintf(w, `"%s":[`, name)
	for i := range n {
		if i > 0 {
			fmt.Fprint(w, ",")
		}
		element(i)
	}
	fmt.Fprint(w, "]")
}

func writeSiblings(w *bufio.Writer, values []kv.Value) {
	writeArray(w, "siblings", len(values), func(i int) {
		writeObject(w, func() { wire.WriteField(w, "value", values[i].Data) }, describe(values[i]))
	})
}

// describe gives all of a value but its bytes.
func describe(v kv.Value) wire.Content {
	return wire.Content{ContentType: v.ContentType, Modified: v.Modified.UTC(), Expires: v.Expires.UTC()}
}

func sizeOf(values []kv.Value) (size int) {
	for _, v := range values {
		size += len(v.Data)
	}
	return size
}
