package rest

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// A drain lets connections end by themselves until none has stirred for quietTime, or for at most partingTime.
const (
	quietTime   = 250 * time.Millisecond
	partingTime = 3 * time.Second
)

// Serve runs a server from NewServer. drain stops it, and lets requests finish for as long as ctx lasts.
//
// Shutdown alone would close a busy client's connection between two requests, just as the next
// is on its way, and the client could not know whether that had been served. So each connection
// first gets the chance of a last reply, which tells the client to open another.
func Serve(server *http.Server, listener net.Listener) (failed <-chan error, drain func(context.Context) error) {
	var parting, stirred atomic.Bool
	handler := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if parting.Load() {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	})
	changed := server.ConnState
	server.ConnState = func(socket net.Conn, state http.ConnState) {
		changed(socket, state)
		if parting.Load() {
			stirred.Store(true)
		}
	}
	failure, ended := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(ended)
		if err := server.Serve(listener); !parting.Load() {
			failure <- fmt.Errorf("serve HTTP: %w", err)
		}
	}()
	return failure, func(ctx context.Context) error {
		parting.Store(true)
		_ = listener.Close() // An error means that it is closed already.
		<-ended
		patience, cancel := context.WithTimeout(ctx, partingTime)
		defer cancel()
		for busy := true; busy && patience.Err() == nil; busy = stirred.Swap(false) {
			select {
			case <-time.After(quietTime):
			case <-patience.Done():
			}
		}
		if server.Shutdown(ctx) != nil {
			return server.Close()
		}
		return nil
	}
}
