package transport

import "io"

// A tail of this size is worth a system call of its own, to spare it a copy.
const largeTail = 32 << 10

// outbox is the frames that wait to be written.
type outbox struct {
	copied []byte
	tails  []tail
	size   int
}

// tail is the end of a frame, which belongs after so many of the copied bytes.
type tail struct {
	after int
	bytes []byte
}

// add copies the parts of a frame's body, and may keep its end.
func (o *outbox) add(m Method, id uint32, parts [][]byte, end []byte) {
	o.size += headerSize + sizeOf(parts) + len(end)
	if o.copied = appendFront(o.copied, m, id, parts, end); len(end) < largeTail {
		o.copied = append(o.copied, end...)
	} else {
		o.tails = append(o.tails, tail{len(o.copied), end})
	}
}

// flush writes the frames, and leaves the outbox empty.
func (o *outbox) flush(w io.Writer) (err error) {
	write := func(b []byte) {
		if err == nil && len(b) > 0 {
			_, err = w.Write(b)
		}
	}
	done := 0
	for _, t := range o.tails {
		write(o.copied[done:t.after])
		write(t.bytes)
		done = t.after
	}
	write(o.copied[done:])
	const keep = 1 << 20
	if *o = (outbox{copied: o.copied[:0]}); cap(o.copied) > keep {
		o.copied = nil
	}
	return err
}
