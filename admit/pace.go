package admit

import (
	"errors"
	"io"
	"os"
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

// Write writes data to w, which leads to c, with a new deadline for each stride.
func (p Pace) Write(w io.Writer, data []byte, c *Conn, setDeadline func(time.Time) error) (written int, err error) {
	renew := func() {
		c.Touch()
		_ = setDeadline(time.Now().Add(p.Timeout)) // It fails only on a closed connection, as the write then does.
	}
	if c != nil && len(data) > p.Stride {
		// A system call for each stride would cost a fast client a quarter of its speed.
		c.sending.Store(&sending{Pace: p, due: time.Now().Add(p.Timeout)})
		defer renew()
		defer c.sending.Store(nil)
		return w.Write(data)
	}
	for written < len(data) && err == nil {
		renew()
		var n int
		n, err = w.Write(data[written:min(written+p.Stride, len(data))])
		written += n
	}
	return written, err
}

// sending is the progress of a long write.
type sending struct {
	Pace
	moved int       // of the present stride
	due   time.Time // for its end
}

// Write keeps up the pace of a long write, by pausing now and then to see how far it has got.
// Only down here can a write go on after a time-out.
func (c *Conn) Write(b []byte) (written int, err error) {
	s := c.sending.Load()
	if s == nil {
		return c.Conn.Write(b)
	}
	const looks = 16
	for {
		_ = c.SetWriteDeadline(time.Now().Add(s.Timeout / looks))
		n, err := c.Conn.Write(b[written:])
		if written, s.moved = written+n, s.moved+n; s.moved >= s.Stride {
			s.moved, s.due = s.moved%s.Stride, time.Now().Add(s.Timeout)
			c.Touch()
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) || !time.Now().Before(s.due) {
			return written, err
		}
	}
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
