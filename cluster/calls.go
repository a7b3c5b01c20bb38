package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"dynring/codec"
	"dynring/topology"
	"dynring/transport"
)

const (
	// callTimeout bounds a call that does no real work.
	callTimeout = 2 * time.Second
	maxServing  = 256
)

// handle serves a method in goroutines. The reply is encoded in msgpack.
func (c *Cluster) handle(method transport.Method, serve func(transport.Request) (any, error)) {
	slots := make(chan struct{}, maxServing)
	c.cfg.Transport.Handle(method, func(r transport.Request) {
		select {
		case slots <- struct{}{}:
		default:
			r.Fail(errors.New("too many calls wait for this node"))
			return
		}
		go func() {
			defer func() { <-slots }()
			if reply, err := serve(r); err != nil {
				r.Fail(err)
			} else {
				r.Reply(codec.Marshal(reply))
			}
		}()
	})
}

// ask calls a method that is served with handle.
func ask[Reply any](ctx context.Context, c *Cluster, to topology.NodeID, method transport.Method, request any) (reply Reply, err error) {
	b, err := c.cfg.Transport.Call(ctx, to, method, codec.Marshal(request))
	if err == nil {
		err = codec.Unmarshal(b, &reply)
	}
	return reply, err
}

// askAll returns the replies of those nodes that answer within callTimeout.
func askAll[Reply any](ctx context.Context, c *Cluster, nodes []topology.NodeID, method transport.Method, request any) map[topology.NodeID]Reply {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	replies := map[topology.NodeID]Reply{}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, id := range nodes {
		if h := c.cfg.Transport.Health(id); !h.Connected || h.Silence > callTimeout {
			continue
		}
		calls.Go(func() {
			if reply, err := ask[Reply](ctx, c, id, method, request); err == nil {
				mu.Lock()
				defer mu.Unlock()
				replies[id] = reply
			}
		})
	}
	calls.Wait()
	return replies
}

// peers returns the other members that are not lost.
func (c *Cluster) peers(m *topology.Map) (nodes []topology.NodeID) {
	for _, member := range m.Members {
		if member.ID != c.self && !member.Lost {
			nodes = append(nodes, member.ID)
		}
	}
	return nodes
}

func (c *Cluster) reaches(id topology.NodeID) bool {
	return id == c.self || c.cfg.Transport.Connected(id)
}
