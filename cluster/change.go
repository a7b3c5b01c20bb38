package cluster

import (
	"context"
	"errors"
	"time"

	"dynring/quorum"
	"dynring/topology"
	"dynring/transport"
)

// ErrNoChange, from an edit, makes Change succeed without a new epoch.
var ErrNoChange = errors.New("no change")

const changeTimeout = 10 * time.Second

// Change edits the newest map and commits the result through ZAB. edit runs again if
// another change comes first. Change returns once the nodes in reach have the new map.
func (c *Cluster) Change(ctx context.Context, edit func(*topology.Map) error) (*topology.Map, error) {
	if c.cfg.Maps.Current() == nil {
		return nil, c.unformed()
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	m, changed, err := c.commit(ctx, edit)
	if changed {
		askAll[[]byte](ctx, c, c.peers(m), transport.MethodMap, mapCall{m.Epoch})
	}
	return m, err
}

func (c *Cluster) commit(ctx context.Context, edit func(*topology.Map) error) (_ *topology.Map, changed bool, err error) {
	if err := c.changing.TakeWithin(ctx); err != nil {
		return nil, false, quorum.Errorf(quorum.ErrOverloaded, "too many changes of the cluster map wait; try again")
	}
	defer c.changing.Release()
	if err := c.cfg.Consensus.Barrier(ctx); err != nil {
		return nil, false, err
	}
	for {
		if err := c.adoptOffer(); err != nil {
			return nil, false, quorum.Errorf(quorum.ErrUnavailable, "%v", err)
		}
		m := c.cfg.Maps.Current()
		next, err := m.Edit(edit)
		if errors.Is(err, ErrNoChange) {
			return m, false, nil
		}
		if err != nil {
			return nil, false, err
		}
		if changed, err = c.cfg.Consensus.SwapMap(ctx, next.Epoch, next.Encode()); err != nil {
			return nil, false, err
		}
		if changed {
			if err := c.adoptOffer(); err != nil {
				c.cfg.Log.Warn("cannot take up the new cluster map", "error", err)
			}
			return next, true, nil
		}
	}
}
