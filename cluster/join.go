package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"dynring/codec"
	"dynring/gossip"
	"dynring/topology"
	"dynring/transport"
)

const joinTimeout = changeTimeout + 3*callTimeout

type joinRequest struct {
	Name string `msgpack:"name"`
	Zone string `msgpack:"zone"`
}

// joinReply has one field set.
type joinReply struct {
	Map     []byte `msgpack:"map"`
	Wait    string `msgpack:"wait"`
	Refusal string `msgpack:"refusal"`
}

// refusal is a reason not to let a node in that does not pass by itself.
type refusal struct{ error }

// join asks members, in turn, to let this node in.
func (c *Cluster) join(contacts []gossip.Node) (problem error) {
	for _, contact := range contacts[:min(3, len(contacts))] {
		reply, err := c.askToJoin(contact.ID)
		switch {
		case err != nil:
			problem = waitf("cannot ask %s to join: %w", contact.Name, err)
		case reply.Refusal != "":
			return errors.New(reply.Refusal)
		case reply.Wait != "":
			problem = waitf("%s cannot let this node in yet: %s", contact.Name, reply.Wait)
		default:
			return c.adoptEncoded(reply.Map)
		}
	}
	return problem
}

func (c *Cluster) askToJoin(contact topology.NodeID) (reply joinReply, err error) {
	ctx, cancel := context.WithTimeout(c.ctx, joinTimeout)
	defer cancel()
	conn, err := c.cfg.Transport.OpenStream(ctx, contact, transport.ServiceJoin)
	if err != nil {
		return reply, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	stream := transport.NewStream(conn)
	if err := stream.Send(codec.Marshal(joinRequest{c.cfg.Folder.Name, c.cfg.Folder.Zone})); err != nil {
		return reply, err
	}
	b, err := stream.Receive()
	if err != nil {
		return reply, err
	}
	return reply, codec.Unmarshal(b, &reply)
}

func (c *Cluster) serveJoin(from topology.NodeID, conn net.Conn) {
	ctx, cancel := context.WithTimeout(c.ctx, joinTimeout)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	stream := transport.NewStream(conn)
	_ = conn.SetReadDeadline(time.Now().Add(callTimeout))
	var request joinRequest
	if b, err := stream.Receive(); err != nil || codec.Unmarshal(b, &request) != nil {
		return
	}
	var reply joinReply
	m, err := c.admit(ctx, topology.Member{ID: from, Name: request.Name, Zone: request.Zone})
	if _, final := errors.AsType[refusal](err); final {
		reply.Refusal = err.Error()
	} else if err != nil {
		reply.Wait = err.Error()
	} else {
		reply.Map = m.Encode()
	}
	_ = stream.Send(codec.Marshal(reply)) // a node that does not hear asks again
}

// admit returns a map with the newcomer in it. Under the name of a member that is dead,
// it takes that member's place.
func (c *Cluster) admit(ctx context.Context, newcomer topology.Member) (*topology.Map, error) {
	m := c.cfg.Maps.Current()
	if m == nil {
		return nil, c.unformed()
	}
	if m.Member(newcomer.ID) != nil {
		return m, nil
	}
	if n, _ := c.cfg.Directory.Node(newcomer.ID); !n.Alive || n.Name != newcomer.Name {
		return nil, errors.New("gossip has not heard of it")
	}
	var dead topology.NodeID
	if namesake := named(m, newcomer.Name); namesake != nil {
		if err := c.checkDead(ctx, *namesake, newcomer.ID); err != nil {
			return nil, err
		}
		dead = namesake.ID
	}
	return c.Change(ctx, func(m *topology.Map) error {
		namesake := named(m, newcomer.Name)
		switch {
		case m.Member(newcomer.ID) != nil:
			return ErrNoChange
		case namesake != nil && namesake.ID != dead:
			return errors.New("another node of that name has just joined")
		}
		addMember(m, newcomer)
		return nil
	})
}

// named returns the member that goes by a name. A lost one does only until it is replaced.
func named(m *topology.Map, name string) (found *topology.Member) {
	for i := range m.Members {
		if member := &m.Members[i]; member.Name == name && (found == nil || found.Lost) {
			found = member
		}
	}
	return found
}

func (c *Cluster) checkDead(ctx context.Context, member topology.Member, newcomer topology.NodeID) error {
	old, _ := c.cfg.Directory.Node(member.ID)
	if _, answers := c.Reports(ctx)[member.ID]; answers {
		return refusal{fmt.Errorf("a live node at %s is named %q already; give this one another --name, or stop that one first to replace it", old.Host, member.Name)}
	}
	// Nothing else can live at the address that the newcomer has.
	if n, _ := c.cfg.Directory.Node(newcomer); n.Address(n.GossipPort) == old.Address(old.GossipPort) {
		return nil
	}
	if old.Alive || time.Since(c.started) < soloWait {
		return fmt.Errorf("the node named %q at %s may still be alive", member.Name, old.Host)
	}
	return nil
}

func addMember(m *topology.Map, newcomer topology.Member) {
	newcomer.State = topology.Arriving
	if old := named(m, newcomer.Name); old != nil {
		if newcomer.Zone == old.Zone {
			newcomer.Tokens = old.Tokens // so that nothing else moves
		}
		if old.Owns() || old.State == topology.Rebuilding {
			newcomer.State = topology.Rebuilding
		}
		dismiss(m, old, true)
	}
	if newcomer.Tokens == nil {
		newcomer.Tokens = m.ChooseTokens(newcomer)
	}
	m.Members = append(m.Members, newcomer)
}

// dismiss starts a member's way out. One that owns nothing yet just goes.
func dismiss(m *topology.Map, member *topology.Member, lost bool) {
	if id := member.ID; !member.Owns() {
		m.Members = slices.DeleteFunc(m.Members, func(other topology.Member) bool { return other.ID == id })
		return
	}
	member.State, member.Lost = topology.Leaving, member.Lost || lost
}
