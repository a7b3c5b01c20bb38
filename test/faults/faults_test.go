//go:build netns

package faults

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"dynring/storage"
	"dynring/test/harness"
	"dynring/test/workload"
)

var (
	length = flag.Duration("length", 90*time.Second, "how long faults go on, at least")
	seed   = flag.Uint64("seed", 1, "picks the faults and the requests; 0 picks a seed")
)

// roundLength keeps each history short, and lets a long run fail soon after its cause.
const roundLength = 3 * time.Minute

func TestMain(m *testing.M) { harness.Isolate(m) }

// It runs alone, since its nodes have short time-outs, and the other tests keep the disk busy.
func TestPromisesHoldThroughPartitionsKillsAndPauses(t *testing.T) {
	for *seed == 0 {
		*seed = rand.Uint64N(1_000_000)
	}
	t.Log("-seed", *seed)
	s := newSite(t)
	var all []traffic
	faults, round := map[string]int{}, 0
	for left := *length; left > 0; round, left = round+1, left-roundLength {
		mix := s.newTraffic(t, round)
		for _, name := range s.endure(t, mix, *seed<<16+uint64(round), min(left, roundLength)) {
			faults[name]++
		}
		require.False(t, t.Failed())
		require.NoError(t, s.cluster.AwaitSettled())
		for _, w := range mix {
			t.Logf("round %d, %s: %+v", round, w.name, w.Counts())
			require.GreaterOrEqual(t, w.Counts().Done, 50, "%s did next to nothing", w.name)
		}
		if all = append(all, mix...); left > roundLength {
			s.check(t, mix)
		}
	}
	report(t, faults, all)
	// The checks come last, because their reads would repair what they meet.
	s.requireEqualReplicas(t)
	s.check(t, all)
	for r := range round {
		s.requireWrites(t, r)
	}
}

// endure keeps the traffic going while faults come and go, and returns their names.
func (s *site) endure(t *testing.T, mix []traffic, seed uint64, length time.Duration) []string {
	stop := s.drive(mix, seed)
	defer stop()
	var network, process []string
	var lanes sync.WaitGroup
	lanes.Go(func() { network = s.inflict(t, networkFaults, rand.New(rand.NewPCG(seed, 1<<32)), length) })
	lanes.Go(func() { process = s.inflict(t, processFaults, rand.New(rand.NewPCG(seed, 1<<33)), length) })
	lanes.Wait()
	for _, n := range s.nodes {
		assert.NoError(t, n.AwaitReady())
	}
	return append(network, process...)
}

func (s *site) check(t *testing.T, mix []traffic) {
	for _, n := range s.nodes {
		require.NoError(t, n.AwaitCoordination())
	}
	s.reconnect(t)
	for i, w := range mix {
		assert.NoError(t, w.Check(t.Context(), s.nodes[i%len(s.nodes)].db), w.name)
	}
	require.False(t, t.Failed())
}

// report also requires that the faults have reached the clients of each protocol.
func report(t *testing.T, faults map[string]int, all []traffic) {
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		t.Logf("%4d times: %s", faults[name], name)
	}
	for _, protocol := range []string{overHTTP, overCQL, overZooKeeper} {
		var done, failed int
		for _, w := range all {
			if counts := w.Counts(); w.protocol == protocol {
				done, failed = done+counts.Done, failed+counts.Refused+counts.Unknown
			}
		}
		t.Logf("%s: %d requests acknowledged, %d failed", protocol, done, failed)
		assert.Positive(t, failed, "no fault reached the clients of %s", protocol)
	}
}

// requireEqualReplicas waits until each node has compared itself with the others, unasked, and
// then reads the disks. The kill may catch a purge half done, so a difference must last to count.
func (s *site) requireEqualReplicas(t *testing.T) {
	const tries = 3
	var difference error
	for range tries {
		s.awaitCompared(t, time.Now())
		restart, err := kill(len(s.nodes))(s.nodes)
		require.NoError(t, err)
		difference = s.compareDisks()
		require.NoError(t, restart())
		require.NoError(t, s.cluster.Start())
		require.NoError(t, s.cluster.AwaitSettled())
		if difference == nil {
			return
		}
		t.Log(difference)
	}
	t.Error(difference)
}

func (s *site) awaitCompared(t *testing.T, since time.Time) {
	require.NoError(t, harness.Await(func() error {
		status, err := s.nodes[0].Status()
		for _, member := range status.Nodes {
			if !member.Repair.Compared.After(since) || !status.Settled {
				time.Sleep(time.Second)
				return fmt.Errorf("%s has not compared its records: %+v", member.Name, status)
			}
		}
		return err
	}))
}

func (s *site) compareDisks() (err error) {
	disks := map[string]storage.Disk{}
	for _, n := range s.nodes {
		disk, openErr := storage.OpenFolder(n.DataDir, slog.Default())
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, disk.Close()) }()
		disks[n.Name] = disk
	}
	return workload.EqualReplicas(disks)
}
