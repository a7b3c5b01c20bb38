package rest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"dynring/api/wire"
	"dynring/codec"
	"dynring/coordination"
	"dynring/coordination/config"
	"dynring/coordination/lock"
)

// maxWaiting bounds the requests that one node holds on purpose, each with its connection.
const maxWaiting = 10_000

var (
	errDraining       = errors.New("this node is shutting down; wait at another")
	errTooManyWaiting = &httpError{http.StatusTooManyRequests, wire.CodeOverloaded,
		fmt.Sprintf("%d requests are waiting at this node, which is the limit; wait at another", maxWaiting)}
)

func coordinationRoutes(locks *lock.Service, entries *config.Service) []route {
	var waiting waitingRoom
	return append(lockRoutes(locks, &waiting), configRoutes(entries, &waiting)...)
}

// cursorAfter continues the request's list of locks or entries after the one named.
func (c *call) cursorAfter(name string) string { return codec.Token(c.listScope(), []byte(name)) }

// nameCursor is the reverse of cursorAfter.
func (c *call) nameCursor() (string, error) {
	return param(c, "cursor", func(text string) (string, error) {
		name, err := codec.OpenToken(c.listScope(), text)
		if err != nil {
			return "", errors.New("it is damaged, or of another list or prefix; start again without it")
		}
		return string(name), nil
	})
}

func (c *call) listScope() []byte { return []byte(c.r.URL.Path + "?" + c.query.Get("prefix")) }

type drainingKey struct{}

// endWaitsAtShutdown keeps long polls from holding up a server that drains.
func endWaitsAtShutdown(server *http.Server) *http.Server {
	draining, drain := context.WithCancel(context.Background())
	server.RegisterOnShutdown(drain)
	server.BaseContext = func(net.Listener) context.Context {
		return context.WithValue(context.Background(), drainingKey{}, draining)
	}
	return server
}

// cancelAtDrain calls cancel once the server of the request's ctx begins to drain.
func cancelAtDrain(ctx context.Context, cancel func()) (stop func() bool) {
	draining, ok := ctx.Value(drainingKey{}).(context.Context)
	if !ok {
		draining = context.Background()
	}
	return context.AfterFunc(draining, cancel)
}

// waitingRoom counts the requests that wait for a lock or a change.
type waitingRoom struct{ taken atomic.Int32 }

// admit calls serve with the request's wait parameter, and a context that ends when the
// client hangs up or, if there is a wait, when the server drains or the caller's right is revoked.
func (w *waitingRoom) admit(c *call, serve func(ctx context.Context, wait time.Duration) error) error {
	wait, err := param(c, "wait", parseWait)
	if err != nil {
		return err
	}
	// The server notices a hang-up only once the body has been read, even an empty chunked one.
	if _, err := c.readBody(0); err != nil {
		return invalid("this request takes no body")
	}
	if wait == 0 {
		return serve(c.r.Context(), 0)
	}
	defer w.taken.Add(-1)
	if w.taken.Add(1) > maxWaiting {
		return errTooManyWaiting
	}
	ctx, cancel := c.whileAllowed()
	defer cancel()
	defer cancelAtDrain(ctx, cancel)()
	err = serve(ctx, wait)
	if refusal := c.authorize(); refusal != nil { // The right was taken away meanwhile.
		c.w.Header().Del("ETag")
		return refusal
	}
	if ctx.Err() != nil && errors.Is(err, coordination.ErrUnavailable) {
		return unavailable(errDraining) // A client that hung up reads no answer.
	}
	return err
}

func parseWait(text string) (time.Duration, error) {
	wait, err := wire.ParseDuration(text)
	if err == nil && wait > wire.MaxWait {
		err = fmt.Errorf("%s is too long; wait up to 24h, and then ask again", text)
	}
	return wait, err
}
