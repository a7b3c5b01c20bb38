package cql

import (
	"slices"

	"dynring/api/cql/fault"
	"dynring/api/cql/frame"
	"dynring/api/cql/query"
	"dynring/api/cql/schema"
	"dynring/api/cql/syntax"
	"dynring/api/cql/system"
)

// topic is a kind of event that a connection can register for.
type topic int

const (
	topologyChange topic = iota
	statusChange
	schemaChange
)

var topicNames = []string{topologyChange: "TOPOLOGY_CHANGE", statusChange: "STATUS_CHANGE", schemaChange: "SCHEMA_CHANGE"}

func (c *conn) register(r *request) error {
	var topics uint32
	for _, name := range r.in.Texts() {
		i := slices.Index(topicNames, name)
		if i < 0 {
			return fault.Errorf(fault.Protocol, "unknown kind of event %q; there are %v", name, topicNames)
		}
		topics |= 1 << i
	}
	if err := r.in.Err(); err != nil {
		return err
	}
	c.topics.Or(topics)
	r.reply(frame.OpReady, nil)
	return nil
}

// announce never waits for a client. One that does not read is cut off by its outbox.
func (s *Server) announce(t topic, details []byte, concerns func(*conn) bool) {
	h := frame.Header{Version: frame.Response | frame.Version, Stream: frame.EventStream, Op: frame.OpEvent}
	body := append(frame.AppendString(nil, topicNames[t]), details...)
	for _, c := range s.port.Conns() {
		if c.topics.Load()&(1<<t) != 0 && concerns(c) {
			c.outbox.send(h, body, 0)
			c.outbox.wake()
		}
	}
}

// watch announces every change from the node's first map on.
func (s *Server) watch() {
	first, err := s.Engine.AwaitSchema(s.ctx, nil)
	if err == nil {
		s.running.Go(s.announceMembers)
		err = s.announceSchema(first)
	}
	if s.ctx.Err() == nil {
		s.Log.Error("CQL clients cannot be told of schema changes", "error", err)
	}
}

func (s *Server) announceSchema(known *schema.Schema) error {
	for {
		next, err := s.Engine.AwaitSchema(s.ctx, known)
		if err != nil {
			return err
		}
		for _, change := range schema.Diff(known, next) {
			table := ""
			if change.Target == string(syntax.TargetTable) {
				table = change.Name
			}
			s.announce(schemaChange, appendChange(nil, change), func(c *conn) bool { return query.Sees(&c.login, change.Keyspace, table) })
		}
		known = next
	}
}

func (s *Server) announceMembers() {
	var known []system.Member
	s.Ring.Follow(s.ctx, func(members []system.Member) {
		for _, m := range known {
			if !slices.ContainsFunc(members, m.Same) {
				s.announceMember(topologyChange, "REMOVED_NODE", m)
			}
		}
		for _, m := range members {
			i := slices.IndexFunc(known, m.Same)
			if i < 0 {
				s.announceMember(topologyChange, "NEW_NODE", m)
			}
			switch {
			case m.Up && (i < 0 || !known[i].Up || known[i].Starts != m.Starts): // A restart can be quicker than gossip.
				s.announceMember(statusChange, "UP", m)
			case !m.Up && i >= 0 && known[i].Up:
				s.announceMember(statusChange, "DOWN", m)
			}
		}
		known = members
		s.watching.Store(true)
	})
}

func (s *Server) announceMember(t topic, what string, m system.Member) {
	ip := m.IP.AsSlice()
	details := append(append(frame.AppendString(nil, what), byte(len(ip))), ip...)
	s.announce(t, frame.AppendInt(details, int(m.CQLPort)), func(*conn) bool { return true })
}
