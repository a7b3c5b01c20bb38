package cluster

import (
	"context"
	"slices"
	"strings"
	"time"

	"dynring/status"
	"dynring/transport"
)

func (c *Cluster) traffic() status.NodeTraffic {
	t := c.cfg.Traffic()
	t.Name, t.Uptime = c.cfg.Folder.Name, time.Since(c.started).Seconds()
	return t
}

func (c *Cluster) serveTraffic(transport.Request) (any, error) { return c.traffic(), nil }

// Traffic asks the members in reach what they have served. It needs no quorum.
func (c *Cluster) Traffic(ctx context.Context) status.Traffic {
	nodes := []status.NodeTraffic{c.traffic()}
	if m := c.cfg.Maps.Current(); m != nil {
		for _, t := range askAll[status.NodeTraffic](ctx, c, c.peers(m), transport.MethodTraffic, nil) {
			nodes = append(nodes, t)
		}
	}
	slices.SortFunc(nodes, func(a, b status.NodeTraffic) int { return strings.Compare(a.Name, b.Name) })
	return status.Traffic{Nodes: nodes}
}
