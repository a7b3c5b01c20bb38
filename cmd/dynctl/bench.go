package main

import (
	"context"
	cryptorand "crypto/rand"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"dynring/api/wire"
	"dynring/client"
)

// benchLinger is how long a run's keys outlive it. They expire, so nothing needs cleaning up.
const benchLinger = time.Hour

type bench struct {
	*app
	bucket                       string
	duration                     time.Duration
	concurrency, keys, valueSize int
	readShare                    float64
	read                         client.ReadOptions
	write                        client.WriteOptions

	prefix        string // new for each run, so that no key of anyone else's is touched
	value         []byte
	reads, writes latencies
	failed        atomic.Int64
	firstFailure  atomic.Pointer[error]
}

func newBenchCommand(a *app) *cobra.Command {
	b := &bench{app: a, duration: 10 * time.Second}
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure throughput and latency",
		Long: `Write a set of new keys, then read and overwrite them at random, through all the nodes of
--addr. The keys expire an hour after the run.`,
		Example: "  dynctl bench\n  dynctl bench --addr db1,db2,db3 --reads 0.9 --duration 1m",
		Args:    cobra.ExactArgs(0),
		RunE:    a.run(func(ctx context.Context, _ *client.Client, _ []string) error { return b.measure(ctx) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&b.bucket, "bucket", "dynctl-bench", "the `BUCKET` to write to")
	flags.Var(durationFlag(&b.duration), "duration", "how long to measure")
	flags.IntVar(&b.concurrency, "concurrency", 64, "requests in flight")
	flags.IntVar(&b.keys, "keys", 10000, "number of keys")
	flags.IntVar(&b.valueSize, "value-size", 1000, "bytes in each value")
	flags.Float64Var(&b.readShare, "reads", 0.5, "the share of reads, from 0 to 1")
	addReadQuorumFlag(flags, &b.read.R)
	addWriteQuorumFlag(flags, &b.write.W)
	return cmd
}

func (b *bench) check() error {
	switch {
	case b.duration <= 0 || b.keys < 1:
		return misuse("--duration and --keys must be above zero")
	case b.concurrency < 1 || b.concurrency > 1024:
		return misuse("--concurrency must be from 1 to 1024")
	case b.valueSize < 0 || b.valueSize > wire.MaxValueSize:
		return misuse("--value-size must be from 0 to %d", wire.MaxValueSize)
	case b.readShare >= 0 && b.readShare <= 1:
		return nil
	}
	return misuse("--reads must be from 0 to 1")
}

func (b *bench) measure(ctx context.Context) error {
	if err := b.check(); err != nil {
		return err
	}
	b.prefix, b.value, b.write.TTL = cryptorand.Text()[:8]+"-", make([]byte, b.valueSize), b.duration+benchLinger
	_, _ = cryptorand.Read(b.value) // it never fails

	// Each client starts with another node.
	var clients []*client.Client
	for i := range b.connection.Addrs {
		config := b.connection.Config
		config.Addrs = slices.Concat(config.Addrs[i:], config.Addrs[:i])
		c, err := client.New(config)
		if err != nil {
			return err
		}
		defer c.Close()
		clients = append(clients, c)
	}

	progress := b.newProgress()
	defer progress.End()
	if err := b.load(ctx, clients, progress); err != nil {
		return err
	}
	elapsed := b.drive(ctx, clients, progress)
	progress.End()
	return b.report(elapsed)
}

func (b *bench) load(ctx context.Context, clients []*client.Client, progress *progress) error {
	progress.Begin("loading keys", b.keys)
	group, loading := errgroup.WithContext(ctx)
	group.SetLimit(b.concurrency)
	for i := 0; i < b.keys && loading.Err() == nil; i++ {
		group.Go(func() error {
			_, err := clients[i%len(clients)].Put(loading, b.bucket, b.prefix+strconv.Itoa(i), b.value, b.write)
			progress.Add(1)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// drive runs the load, and lets the requests in flight finish when the time is up or Ctrl-C comes.
func (b *bench) drive(ctx context.Context, clients []*client.Client, progress *progress) time.Duration {
	start, uncut := time.Now(), context.WithoutCancel(ctx)
	ctx, cancel := context.WithTimeout(ctx, b.duration)
	defer cancel()
	var workers sync.WaitGroup
	for i := range b.concurrency {
		workers.Go(func() {
			for more := true; more; more = ctx.Err() == nil {
				b.request(uncut, clients[i%len(clients)])
			}
		})
	}
	progress.Begin("measuring, seconds", int(b.duration.Seconds()))
	for seconds := time.Tick(time.Second); ctx.Err() == nil; {
		select {
		case <-seconds:
			progress.Add(1)
		case <-ctx.Done():
		}
	}
	workers.Wait()
	return time.Since(start)
}

func (b *bench) request(ctx context.Context, c *client.Client) {
	key, start, kind := b.prefix+strconv.Itoa(rand.N(b.keys)), time.Now(), &b.writes
	var err error
	if rand.Float64() < b.readShare {
		kind = &b.reads
		_, err = c.Get(ctx, b.bucket, key, b.read)
	} else {
		_, err = c.Put(ctx, b.bucket, key, b.value, b.write)
	}
	if err != nil {
		b.failed.Add(1)
		b.firstFailure.CompareAndSwap(nil, new(err))
		return
	}
	kind.add(time.Since(start))
}

func (b *bench) report(elapsed time.Duration) error {
	result := struct {
		Seconds float64        `json:"seconds"`
		Reads   latencySummary `json:"reads"`
		Writes  latencySummary `json:"writes"`
		Failed  int64          `json:"failed"`
	}{elapsed.Seconds(), b.reads.summary(elapsed), b.writes.summary(elapsed), b.failed.Load()}
	err := b.print(result, func(w io.Writer) {
		fmt.Fprintln(w, "KIND\tREQUESTS\tPER SECOND\tP50 MS\tP99 MS\tP99.9 MS")
		row := func(kind string, s latencySummary) {
			fmt.Fprintf(w, "%s\t%d\t%.0f\t%.2f\t%.2f\t%.2f\n", kind, s.Requests, s.PerSecond, s.P50, s.P99, s.P999)
		}
		row("reads", result.Reads)
		row("writes", result.Writes)
	})
	if err == nil && result.Failed > 0 {
		err = exitError{exitFailed, fmt.Errorf("%d requests failed, the first with: %w", result.Failed, *b.firstFailure.Load())}
	}
	return err
}
