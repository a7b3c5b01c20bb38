//go:build netns

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"dynring/test/harness"
	"dynring/wait"
)

// A fault befalls the first few of the nodes, which come in a random order.
type fault struct {
	name string
	// atLeader puts the ZAB leader first, if there is one.
	atLeader bool
	begin    func(nodes []*node) (end func() error, err error)
}

// Each list has its own goroutine, so a fault of one overlaps those of the other.
var (
	networkFaults = []fault{
		{"one node is cut off", false, partition(1)},
		{"the leader is cut off", true, partition(1)},
		{"two nodes are cut off together", false, partition(2)},
		{"the leader hears nobody", true, func(n []*node) (func() error, error) { return filter(block{n[:1], n[1:], drop}) }},
		{"nobody hears two nodes", false, func(n []*node) (func() error, error) { return filter(block{n[2:], n[:2], drop}) }},
		{"only one node reaches both halves", true, func(n []*node) (func() error, error) {
			return filter(block{n[:2], n[2:4], drop}, block{n[2:4], n[:2], drop})
		}},
		{"a fifth of all packets are lost", false, func(n []*node) (func() error, error) {
			return filter(block{n, n, "numgen random mod 5 0 drop"})
		}},
		{"connections to two nodes are reset", false, func(n []*node) (func() error, error) {
			return filter(block{n[:2], n, "meta l4proto tcp reject with tcp reset"})
		}},
	}
	processFaults = []fault{
		{"one node is killed", false, kill(1)},
		{"the leader is killed", true, kill(1)},
		{"two nodes are killed", false, kill(2)},
		{"all nodes are killed", false, killAll},
		{"one node is killed again as it starts", false, killTwice},
		{"one node is stopped", false, func(n []*node) (func() error, error) { return n[0].Launch, n[0].Stop() }},
		{"the leader is frozen", true, freeze(1)},
		{"two nodes are frozen", false, freeze(2)},
	}
)

const drop = "drop"

// block is what some nodes do with the packets that come from others. Clients always get through.
type block struct {
	at, from []*node
	action   string
}

func partition(size int) func([]*node) (func() error, error) {
	return func(n []*node) (func() error, error) {
		return filter(block{n[:size], n[size:], drop}, block{n[size:], n[:size], drop})
	}
}

// filter sets rules inside the nodes' own namespaces.
func filter(blocks ...block) (end func() error, err error) {
	nft := func(n *node, script string) error { return harness.Run(n.machine.Command("nft", script)).Err() }
	var filtered []*node
	for _, b := range blocks {
		var sources []string
		for _, n := range b.from {
			sources = append(sources, n.IP.String())
		}
		for _, n := range b.at {
			err = errors.Join(err, nft(n, fmt.Sprintf(
				"add table ip fault; add chain ip fault input { type filter hook input priority 0; }; add rule ip fault input iif eth0 ip saddr { %s } %s",
				strings.Join(sources, ", "), b.action)))
		}
		filtered = append(filtered, b.at...)
	}
	return func() (err error) {
		for _, n := range filtered {
			err = errors.Join(err, nft(n, "flush ruleset"))
		}
		return err
	}, err
}

func each(nodes []*node, act func(*node) error) (err error) {
	for _, n := range nodes {
		err = errors.Join(err, act(n))
	}
	return err
}

func kill(count int) func([]*node) (func() error, error) {
	return func(nodes []*node) (func() error, error) {
		// Halting them first has them all die at one moment.
		err := each(nodes[:count], (*node).Freeze)
		for _, n := range nodes[:count] {
			n.Kill()
		}
		return func() error { return each(nodes[:count], (*node).Launch) }, err
	}
}

func killAll(nodes []*node) (func() error, error) {
	restart, err := kill(len(nodes))(nodes)
	return func() error { return nil }, errors.Join(err, restart())
}

func killTwice(nodes []*node) (func() error, error) {
	var err error
	for pause := 10 * time.Millisecond; pause < time.Second; pause *= 2 {
		nodes[0].Kill()
		err = errors.Join(err, nodes[0].Launch())
		time.Sleep(pause)
	}
	return func() error { return nil }, err
}

func freeze(count int) func([]*node) (func() error, error) {
	return func(nodes []*node) (func() error, error) {
		return func() error { return each(nodes[:count], (*node).Thaw) }, each(nodes[:count], (*node).Freeze)
	}
}

// inflict goes through a list in a random order, once and then again until the time is up. It
// returns the names of the faults. The seed fixes their order and length, but not who leads.
func (s *site) inflict(t *testing.T, list []fault, random *rand.Rand, length time.Duration) (names []string) {
	between := func(least, most time.Duration) time.Duration {
		return least + time.Duration(random.Int64N(int64(most-least)))
	}
	var order []int
	for start := time.Now(); (len(names) < len(list) || time.Since(start) < length) && !t.Failed(); order = order[1:] {
		if len(order) == 0 {
			order = random.Perm(len(list))
		}
		f, lasts := list[order[0]], between(time.Second, 12*time.Second)
		wait.For(t.Context(), between(time.Second, 10*time.Second))
		var nodes []*node
		for _, i := range random.Perm(len(s.nodes)) {
			nodes = append(nodes, s.nodes[i])
		}
		if f.atLeader {
			putLeaderFirst(t.Context(), nodes)
		}
		t.Logf("%s %s for %s: %v", time.Now().UTC().Format("15:04:05.000"), f.name, lasts.Round(time.Millisecond), nodes)
		end, err := f.begin(nodes)
		wait.For(t.Context(), lasts)
		if err := errors.Join(err, end()); err != nil {
			t.Errorf("%s: %v", f.name, err)
		}
		names = append(names, f.name)
	}
	return names
}

func putLeaderFirst(ctx context.Context, nodes []*node) {
	for _, asked := range nodes {
		report, err := asked.db.Status(ctx)
		if err != nil {
			continue
		}
		for _, member := range report.Nodes {
			for i, n := range nodes {
				if member.Role == "leader" && n.Name == member.Name {
					nodes[0], nodes[i] = n, nodes[0]
					return
				}
			}
		}
	}
}
