package transport

import (
	"errors"
	"log/slog"
	"net"
	"time"
)

// Accept offers each connection to admit, and closes those that it does not take. It returns
// once the listener is closed.
func Accept(listener net.Listener, log *slog.Logger, admit func(net.Conn) bool) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // most likely out of file descriptors
			log.Warn("cannot accept a connection", "address", listener.Addr(), "error", err)
			time.Sleep(250 * time.Millisecond)
		case !admit(conn):
			_ = conn.Close()
		}
	}
}
