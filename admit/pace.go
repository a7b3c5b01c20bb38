package admit

import (
	"io"
	"time"
)

// Pace is the least speed at which a client must move a body. One that dribbles is cut off,
// and cannot sit on its share of a budget.
type Pace struct {
	Stride  int
	Timeout time.Duration // for each stride
}

// Reader returns r with a new deadline for each stride.
func (p Pace) Reader(r io.Reader, c *Conn, setDeadline func(time.Time) error) io.Reader {
	return &paced{Pace: p, reader: r, conn: c, setDeadline: setDeadline}
}

// Write writes data to w with a new deadline for each stride.
func (p Pace) Write(w io.Writer, data []byte, c *Conn, setDeadline func(time.Time) error) (written int, err error) {
	for written < len(data) && err == nil {
		c.Touch()
		_ = setDeadline(time.Now().Add(p.Timeout)) // It fails only on a closed connection, as the write then does.
		var n int
		n, err = w.Write(data[written:min(written+p.Stride, len(data))])
		written += n
	}
	return written, err
}

type paced struct {
	Pace
	reader      io.Reader
	conn        *Conn
	setDeadline func(time.Time) error
	left        int // of the present stride
}

func (p *paced) Read(b []byte) (int, error) {
	if p.left == 0 {
		p.left = p.Stride
		p.conn.Touch()
		_ = p.setDeadline(time.Now().Add(p.Timeout)) // It fails only on a closed connection, as the read then does.
	}
	n, err := p.reader.Read(b[:min(len(b), p.left)])
	p.left -= n
	return n, err
}
