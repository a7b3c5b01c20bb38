package rest

import (
	"context"
	"net"
	"net/http"

	"dynring/admit"
)

// caller is what the requests of one connection share.
type caller struct {
	conn *admit.Conn
	last lastLogin
}

type callerKey struct{}

func (h *Handler) withCaller(ctx context.Context, socket net.Conn) context.Context {
	return context.WithValue(admit.WithBudget(ctx, h.budget), callerKey{}, &caller{conn: admit.Of(socket)})
}

func callerOf(r *http.Request) *caller { return r.Context().Value(callerKey{}).(*caller) }

// meterHeaders has the gate count each request's headers, which net/http reads unseen.
func meterHeaders(socket net.Conn, state http.ConnState) {
	switch state {
	case http.StateActive:
		admit.Of(socket).EndHead()
	case http.StateIdle:
		admit.Of(socket).AwaitHead()
	}
}
