package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"dynring/test/crowd"
	"dynring/test/harness"
)

const (
	floodSize     = 10_000
	floodRedials  = 200
	deafClients   = 1000
	usefulShare   = .7
	recoveryLimit = 5 * time.Second
	// Peaks and trials take these shares of -for.
	peakShare, trialShare = 4, 2
)

// largest is the largest value that each port takes, or nearly.
var largest = map[*crowd.Protocol]int{crowd.HTTP: 16 << 20, crowd.CQL: 16 << 20, crowd.ZooKeeper: 1_000_000}

// overloaded is a capped cluster, all of whose load goes to its first node.
type overloaded struct {
	*bench
	cluster *harness.Cluster
	small   []job // for each protocol
	peaks   []saturation
}

// overload runs one part of the suite on a cluster of its own.
func overload(part func(*overloaded) error) func(*bench) error {
	return func(b *bench) error {
		return b.withCapped(func(c *harness.Cluster) error {
			o := &overloaded{bench: b, cluster: c}
			for _, p := range crowd.Protocols {
				j := job{Protocol: p, address: c.Nodes[0].Addr(p.Port), keys: 500, size: 1000, reads: .5}
				client, err := p.Dial(j.address, clientPatience)
				if err != nil {
					return err
				}
				if err := errors.Join(client.SetUp(), client.Close(), j.create()); err != nil {
					return err
				}
				o.small = append(o.small, j)
			}
			fmt.Fprintf(b.out, rowFormat, "", "clients", "peak/s", "useful/s", "of peak", "refused", "p50, p99 ms", "failed", "peak MiB", "recovery s", "")
			return part(o)
		})
	}
}

const rowFormat = "%-28s %7s %8s %8s %7s %7s %12s %6s %8s %10s  %s\n"

// findPeaks measures the small jobs, with nothing in their way.
func (o *overloaded) findPeaks(counts ...int) {
	for _, j := range o.small {
		o.peaks = append(o.peaks, j.saturate(o.duration/peakShare, counts...))
	}
}

// trial is what a job got done while the node was overloaded.
type trial struct {
	job
	saturation
	tally
	used int // clients
}

// try runs a case, and then times how long it is from its end until each job is back at usefulShare of its peak.
func (o *overloaded) try(name string, run func() ([]trial, error)) error {
	peakMemory := watchMemory(o.cluster)
	trials, err := run()
	memory := peakMemory()
	for _, n := range o.cluster.Nodes {
		if !n.Running() {
			return fmt.Errorf("%s: %s CRASHED, at %.0f MiB", name, n.Name, memory)
		}
	}
	ended, window := time.Now(), o.duration/peakShare/2
	for _, t := range trials {
		var recovery time.Duration
		for ; recovery < 2*recoveryLimit; recovery = time.Since(ended) {
			began := time.Now()
			if after := t.run(t.clients, window); after.failed == 0 && after.useful >= usefulShare*t.peak {
				ended = ended.Add(time.Since(began)) // The next job is not to blame for this one's time.
				break
			}
		}
		o.print(name, t, memory, recovery)
	}
	return err
}

func (o *overloaded) print(name string, t trial, memory float64, recovery time.Duration) {
	refusals, verdict := "", "met"
	if slices.Sort(t.refusals); len(t.refusals) > 0 {
		refusals = fmt.Sprintf("%.0f, %.0f", median(t.refusals), t.refusals[(len(t.refusals)-1)*99/100])
	}
	if t.useful < usefulShare*t.peak || recovery > recoveryLimit || memory > memoryCap>>20 {
		verdict = "MISSED"
	}
	if t.failure != nil {
		verdict += fmt.Sprintf(" (%.150s)", strings.Join(strings.Fields(t.failure.Error()), " "))
	}
	whole := func(v float64) string { return fmt.Sprintf("%.0f", v) }
	fmt.Fprintf(o.out, rowFormat, t.Port+", "+name, fmt.Sprint(t.used), whole(t.peak), whole(t.useful), whole(100*t.useful/t.peak)+"%",
		fmt.Sprint(len(t.refusals)), refusals, fmt.Sprint(t.failed), whole(memory), fmt.Sprintf("%.1f", recovery.Seconds()), verdict)
}

// tenfold runs a job with ten times the clients that saturate it, and no fewer than least.
func (o *overloaded) tenfold(name string, j job, s saturation, least int) error {
	return o.try(name, func() ([]trial, error) {
		clients := max(10*s.clients, least)
		return []trial{{j, s, j.run(clients, o.duration*3/4), clients}}, nil
	})
}

func (o *overloaded) manyClients() error {
	o.findPeaks(16, 64, 256)
	for i, j := range o.small {
		if err := o.tenfold("1 kB", j, o.peaks[i], 0); err != nil {
			return err
		}
	}
	return nil
}

func (o *overloaded) largeValues() error {
	for _, j := range o.small {
		j.keys, j.size = 8, largest[j.Protocol]
		if err := j.create(); err != nil {
			return err
		}
		for reads, name := range []string{"largest writes", "largest reads"} {
			if j.reads = float64(reads); !o.only.MatchString(j.Port + ", " + name) {
				continue
			}
			if err := o.tenfold(name, j, j.saturate(o.duration/trialShare, 4), 100); err != nil {
				return err
			}
		}
	}
	return nil
}

// besideFloods runs each small job in turn, at its saturation, while the ports are flooded.
func (o *overloaded) besideFloods(manner crowd.Manner, count int, ports ...string) error {
	return o.try(string(manner), func() (trials []trial, err error) {
		floods := make([]*floodProcess, len(ports))
		defer func() {
			for _, p := range floods {
				p.stop()
			}
		}()
		err = inParallel(len(ports), len(ports), func(i int) (err error) {
			floods[i], err = startFlood(crowd.Flood{Port: ports[i], Address: o.cluster.Nodes[0].Addr(ports[i]), Manner: manner, Count: count})
			return err
		})
		if err != nil {
			return nil, err
		}
		began := time.Now()
		before, noStart := floodSeconds(floods)
		for i, j := range o.small {
			trials = append(trials, trial{j, o.peaks[i], j.run(o.peaks[i].clients, o.duration/trialShare), o.peaks[i].clients})
		}
		after, noEnd := floodSeconds(floods)
		share := (after - before) / time.Since(began).Seconds() / float64(runtime.NumCPU())
		fmt.Fprintf(o.out, "(making the floods took %.0f%% of the machine from the nodes and their clients)\n", 100*share)
		return trials, errors.Join(noStart, noEnd)
	})
}

func flooded(manner crowd.Manner) func(*overloaded) error {
	return func(o *overloaded) error {
		o.findPeaks(64)
		return o.besideFloods(manner, floodSize, "http", "cql", "zookeeper", "peer", "gossip")
	}
}

func (o *overloaded) deaf() error {
	o.findPeaks(64)
	for _, j := range o.small {
		j.keys, j.size = 0, largest[j.Protocol]
		if err := j.create(crowd.LargeKey); err != nil {
			return err
		}
	}
	return o.besideFloods(crowd.Deaf, deafClients, "http", "cql", "zookeeper")
}

// pastLimits has more clients send what is too large beside each small job, and then fills the znode tree.
func (o *overloaded) pastLimits() error {
	o.findPeaks(64)
	beside := func(name string, i int, disturb func() tally) error {
		return o.try(name, func() ([]trial, error) {
			disturbed := make(chan tally)
			go func() { disturbed <- disturb() }()
			t := trial{o.small[i], o.peaks[i], o.small[i].run(o.peaks[i].clients, o.duration/trialShare), o.peaks[i].clients}
			other := <-disturbed
			if t.add(other); other.useful > 0 {
				return nil, fmt.Errorf("%s: a request past the limit succeeded", name)
			}
			return []trial{t}, nil
		})
	}
	for i, j := range o.small {
		j.size, j.reads = 2*largest[j.Protocol]+1, 0
		err := beside("too large", i, func() tally {
			t := j.run(16, o.duration/trialShare)
			if j.Protocol == crowd.ZooKeeper { // Its refusal is to hang up.
				t.failed, t.failure = 0, nil
			}
			return t
		})
		if err != nil {
			return err
		}
	}
	return o.fullTree()
}

func (o *overloaded) fullTree() error {
	i := slices.Index(crowd.Protocols, crowd.ZooKeeper)
	return o.try("full tree", func() ([]trial, error) {
		filler := o.small[i]
		filler.keys, filler.size = memoryCap/largest[crowd.ZooKeeper], largest[crowd.ZooKeeper]
		if err := filler.create(); !errors.Is(err, crowd.ErrRefused) {
			return nil, errors.Join(errors.New("the tree was not refused a gigabyte"), err)
		}
		return []trial{{o.small[i], o.peaks[i], o.small[i].run(o.peaks[i].clients, o.duration/trialShare), o.peaks[i].clients}}, nil
	})
}
