package cluster

import (
	"context"
	"slices"
	"strings"
	"time"

	"dynring/quorum"
	"dynring/record"
	"dynring/status"
	"dynring/topology"
	"dynring/transport"
)

// Report is what a node says about itself when asked.
type Report struct {
	status.Report
	Epoch     uint64            `msgpack:"epoch"`
	Clock     time.Time         `msgpack:"clock"`
	Skewed    bool              `msgpack:"skewed"`
	Unreached []topology.NodeID `msgpack:"unreached"` // members that it has no connection to
	Led       bool              `msgpack:"led"`       // it knows ZAB's leader
	Stopping  bool              `msgpack:"stopping"`
	Fetch     fetchState        `msgpack:"fetch"`
	Due       record.Time       `msgpack:"due"` // a horizon past it would free space
}

// AddReporter lets a part fill in its fields of this node's reports. Call it before Open.
func (c *Cluster) AddReporter(fill func(*Report)) { c.reporters = append(c.reporters, fill) }

func (c *Cluster) report() Report {
	m := c.cfg.Maps.Current()
	r := Report{
		Epoch: m.Epoch, Clock: c.cfg.Now(), Skewed: c.ClockSkew() != nil, Fetch: *c.fetched.Load(),
		Unreached: slices.DeleteFunc(c.peers(m), c.reaches),
		Led:       c.cfg.Consensus.Group().Leader != 0,
		Stopping:  c.draining.Load(),
	}
	for _, fill := range c.reporters {
		fill(&r)
	}
	return r
}

func (c *Cluster) serveReport(transport.Request) (any, error) { return c.report(), nil }

// Reports asks the members in reach, this one included. The node must have a map.
func (c *Cluster) Reports(ctx context.Context) map[topology.NodeID]Report {
	reports := askAll[Report](ctx, c, c.peers(c.cfg.Maps.Current()), transport.MethodReport, nil)
	reports[c.self] = c.report()
	return reports
}

// Status describes the cluster as far as this node can see. It needs no quorum.
func (c *Cluster) Status(ctx context.Context) status.Cluster {
	m := c.cfg.Maps.Current()
	if m == nil {
		return status.Cluster{Nodes: []status.Node{}, Health: status.Critical, Advice: []string{c.unformed().Error()}}
	}
	reports, group := c.Reports(ctx), c.cfg.Consensus.Group()
	s := status.Cluster{ClusterID: m.Cluster.String(), Epoch: m.Epoch, Health: status.OK, Settled: !m.Moving() && !c.votersWillChange(m)}
	shares := ownership(m, m.Ring())
	for _, member := range m.Members {
		report, up := reports[member.ID]
		node := status.Node{
			Name: member.Name, ID: member.ID.String(), Zone: member.Zone, State: stateName(member.State),
			Up: up, Ownership: shares[member.ID], Role: group.role(member.ID), Report: report.Report,
		}
		if n, known := c.cfg.Directory.Node(member.ID); known {
			node.Address = n.Address(n.HTTPPort)
		}
		s.Nodes = append(s.Nodes, node)
		s.Settled = s.Settled && up && report.Hints == 0 && report.Epoch == m.Epoch && len(report.Unreached) == 0 && report.Led && member.State == topology.Active
	}
	slices.SortStableFunc(s.Nodes, func(a, b status.Node) int { return strings.Compare(a.Name, b.Name) })
	s.Move = c.moveStatus(m, reports)
	advise(&s, m, reports, group, c.cfg.Levels)
	return s
}

// stateName spares users the difference between arriving and joining.
func stateName(s topology.State) string {
	if s == topology.Arriving {
		s = topology.Joining
	}
	return string(s)
}

func (g Group) role(id topology.NodeID) string {
	switch {
	case id == g.Leader:
		return "leader"
	case slices.Contains(g.Voters, id):
		return "follower"
	}
	return "observer"
}

// ownership returns each node's share of all copies on a ring.
func ownership(m *topology.Map, r *topology.Ring) map[topology.NodeID]float64 {
	shares := r.Loads(m.N)
	for id := range shares {
		shares[id] /= float64(min(m.N, len(shares)))
	}
	return shares
}

func (c *Cluster) moveStatus(m *topology.Map, reports map[topology.NodeID]Report) *status.Move {
	if !m.Moving() {
		return nil
	}
	move, fetchers := &status.Move{}, m.Fetchers()
	for _, id := range fetchers {
		if fetch := reports[id].Fetch; fetch.MoveEpoch == m.MoveEpoch {
			move.Progress += fetch.Progress / float64(len(fetchers))
		}
	}
	for id, reason := range c.holdUps(m, reports) {
		move.WaitsFor = append(move.WaitsFor, m.Name(id)+" "+reason)
	}
	slices.Sort(move.WaitsFor)
	return move
}

// Ring lists who owns which tokens.
func (c *Cluster) Ring() (status.Ring, error) {
	m := c.cfg.Maps.Current()
	if m == nil {
		return status.Ring{}, c.unformed()
	}
	s, tokens := status.Ring{Epoch: m.Epoch, N: m.N}, m.Ring().Tokens()
	for i, end := range tokens {
		r := status.Range{Start: int64(tokens[(i+len(tokens)-1)%len(tokens)]), End: int64(end)}
		for _, id := range m.Ring().Owners(end, m.N) {
			r.Nodes = append(r.Nodes, m.Name(id))
		}
		s.Ranges = append(s.Ranges, r)
	}
	return s, nil
}

func (c *Cluster) unformed() error {
	reason := "it is looking for its seeds"
	if waiting := c.waitingFor.Load(); waiting != nil {
		reason = *waiting
	}
	return quorum.Errorf(quorum.ErrUnavailable, "this node has no cluster yet: %s", reason)
}
