//go:build linux

package soak

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"dynring/test/harness"
)

var length = flag.Duration("length", 0, "how long to soak: 30m or more")

const (
	// shortest has a whole cycle of the value log in each of its thirds.
	shortest     = 30 * time.Minute
	samplePeriod = 5 * time.Second
)

func TestSoak(t *testing.T) {
	require.True(t, *length == 0 || *length >= shortest, "-length must be at least %s", shortest)
	// The long time-outs keep a stall of the machine from failing requests.
	c := harness.Start(t, harness.Options{Secure: true, Flags: []string{"--memory=256MiB", "--request-timeout=1m", "--election-timeout=10s"}})
	var probes []*probe
	for _, n := range c.Nodes {
		probes = append(probes, newProbe(n))
	}
	doors := connect(t, c)
	before, err := probes[0].sample()
	require.NoError(t, err)

	tallies, stop := startLoad(t, doors)
	for start := time.Now(); time.Since(start) < *length; time.Sleep(samplePeriod) {
		for _, p := range probes {
			sample, err := p.sample()
			require.NoError(t, err)
			if len(p.series["goroutines"])%12 == 0 {
				t.Logf("%s after %s: %s", p.node.Name, time.Since(start).Round(time.Second), describe(sample))
				p.saveProfiles(t)
			}
		}
	}
	require.NoError(t, harness.Await(func() error {
		for i, s := range streams {
			if tallies[i].done.Load() < int64(min(20, 20*s.perSecond)/2) {
				return fmt.Errorf("too few steps of %s", s.name)
			}
		}
		return nil
	}))
	stop()

	if *length > 0 {
		requireFullLoad(t, tallies)
		for _, p := range probes {
			requireFlat(t, p)
		}
	}
	requireIdleAgain(t, probes[0], before)
}

func describe(sample map[string]float64) (text string) {
	for _, g := range gauges {
		text += fmt.Sprintf(" %.0f %s,", sample[g.name], g.name)
	}
	return text
}

func requireFullLoad(t *testing.T, tallies []tally) {
	for i, s := range streams {
		done, failed := tallies[i].done.Load(), tallies[i].failed.Load()
		t.Logf("%s: %d steps, %d failed", s.name, done, failed)
		assert.Greater(t, float64(done), s.perSecond*length.Seconds()/2, "%s fell far behind its pace", s.name)
		assert.LessOrEqual(t, failed, done/100, s.name)
	}
}

// requireFlat also requires that the work which gives space back has run, more than once.
func requireFlat(t *testing.T, p *probe) {
	for _, g := range gauges {
		summary, ok := g.flat(p.series[g.name])
		t.Log(p.node.Name, summary)
		assert.True(t, ok, "%s grows on %s", g.name, p.node.Name)
	}
	for _, pattern := range []string{"records/*.vlog", "records/*.sst", "zab/log*"} {
		t.Logf("%s removed %d of %s", p.node.Name, p.removed(pattern), pattern)
		assert.GreaterOrEqual(t, p.removed(pattern), 2, "%s of %s", pattern, p.node.Name)
	}
	purged := p.metrics["dynring_records_purged_total"]
	t.Logf("%s purged %.0f records", p.node.Name, purged)
	assert.Positive(t, purged)
}

// requireIdleAgain waits until the node has let go of the connections that came and went.
func requireIdleAgain(t *testing.T, p *probe, before map[string]float64) {
	const pooled = 12 // HTTP connections that the clients keep
	require.NoError(t, harness.Await(func() error {
		after, err := p.sample()
		if err == nil && after["goroutines"] > before["goroutines"]+pooled {
			err = fmt.Errorf("before the load:%s after it:%s", describe(before), describe(after))
		}
		return err
	}))
}
