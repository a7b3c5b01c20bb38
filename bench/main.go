// Command bench measures dynring beside its peers on this machine, and prints each figure against its target.
//
//	go run ./bench [flags] [SUITE...]
//
// The load comes from the yardstick, a generator that treats every store alike, or in the shapes
// suites from this program's own clients. Runs differ by a fifth and machines by more, so only
// ratios taken in one run, on an idle machine, mean much.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"dynring/test/crowd"
	"dynring/test/harness"
)

type suite struct {
	name, about string
	run         func(*bench) error
}

var suites = []suite{
	{"kv", "writes, reads and half of each, beside bare and etcd (the default)", (*bench).keyValue},
	{"faults", "errors and p99 through two nodes while the third is killed or frozen", (*bench).faults},
	{"logins", "reads and writes of a user with 20 grants, beside a cluster that asks for no login", (*bench).logins},
	{"memory", "a node's own memory (RssAnon) at -memory-keys keys", (*bench).memory},
	{"idle", "the CPU time of an idle node", (*bench).idle},
	{"start", "the time until a three-node cluster is ready", (*bench).start},
	{"repair", "comparing and mending replicas, and filling a new node, at -repair-keys keys", (*bench).repair},
	{"space", "disk use after overwriting and deleting -repair-keys keys", (*bench).space},
	{"backup", "backup and restore beside single PUTs, and dynctl's memory, at -repair-keys keys and four times as many", (*bench).backup},
	{"shapes/keys", "sizes of values, skewed keys and numbers of clients, beside bare; draws -chart", (*bench).keyShapes},
	{"shapes/steady", "latency at half of etcd's peak load, in an open loop, beside etcd", (*bench).steadyLoad},
	{"shapes/nodes", "one node and seven, beside three", (*bench).nodeCounts},
	{"shapes/interfaces", "batches, cells, CQL and ZooKeeper's protocol on those shapes, beside single keys over HTTP", (*bench).interfaces},
	{"shapes/secure", "every feature with TLS and a login, beside none", (*bench).secure},
	{"shapes/tables", "scans, wide rows, tombstones and 1,000 tables, beside the plain case", (*bench).tables},
	{"shapes/data", "-data-keys keys beside a tenth of them: speed, memory, restart", (*bench).muchData},
	{"coordination/speed", "znode writes, CPU time a read and memory, beside ZooKeeper", (*bench).zooKeeperSpeed},
	{"coordination/one", "one client's znode write, beside ZooKeeper", (*bench).oneClient},
	{"coordination/failover", "the pause in writes when the leader is killed or frozen, beside ZooKeeper", (*bench).failover},
	{"coordination/scale", "a million znodes and 5,000 sessions during snapshots, beside ZooKeeper", (*bench).scale},
	{"coordination/http", "locks and configuration", (*bench).coordinationOverHTTP},
	{"coordination/endure", "elections during -endure of full load", (*bench).endurance},
	{"overload/clients", "ten times the clients that saturate a node, under a cap of 1 GiB", overload((*overloaded).manyClients)},
	{"overload/large", "the same, with the largest values", overload((*overloaded).largeValues)},
	{"overload/idle", "working clients beside 10,000 idle connections on each port", overload(flooded(crowd.Idle))},
	{"overload/dribbling", "beside 10,000 that dribble on each port", overload(flooded(crowd.Dribbling))},
	{"overload/deaf", "beside 1,000 on each client port that do not read their large replies", overload((*overloaded).deaf)},
	{"overload/limits", "beside requests that are too large, and with a full znode tree", overload((*overloaded).pastLimits)},
	{"cql/batch", "the yardstick and YCSB A to E, beside Cassandra syncing each write", (*bench).besideSyncingCassandra},
	{"cql/periodic", "the same, beside Cassandra syncing every 10 s, as is its default", (*bench).besideDefaultCassandra},
}

// bench holds the flags, and what all suites share.
type bench struct {
	yardstick       string
	rounds          int
	duration        time.Duration
	keys            int
	memoryKeys      int
	repairKeys      int
	endure          time.Duration
	peers           bool
	cassandraWarmUp time.Duration
	dataKeys        int
	dataFolder      string
	only            *regexp.Regexp
	chart, profiles string
	dyndFlags       string
	out             io.Writer
	builtLoad       string
	prepared        map[preparation]bool
}

func main() {
	holdFloodIfAsked(os.Args[1:])
	b := &bench{out: os.Stdout, only: regexp.MustCompile(""), prepared: map[preparation]bool{}}
	flag.StringVar(&b.yardstick, "yardstick", "../shared/yardstick", "`folder` of the load generator and its peers")
	flag.IntVar(&b.rounds, "rounds", 3, "runs of each measurement; the median counts")
	flag.DurationVar(&b.duration, "for", 4*time.Second, "length of one measurement; faults and idle take three times this")
	flag.IntVar(&b.keys, "keys", 20_000, "distinct keys")
	flag.IntVar(&b.memoryKeys, "memory-keys", 1_000_000, "distinct keys of the memory suite")
	flag.DurationVar(&b.endure, "endure", 10*time.Minute, "length of coordination/endure")
	flag.BoolVar(&b.peers, "peers", true, "run the peer too in coordination/one, failover and scale, and in cql")
	flag.DurationVar(&b.cassandraWarmUp, "cassandra-warmup", 5*time.Minute, "load on Cassandra before it is measured")
	flag.IntVar(&b.repairKeys, "repair-keys", 100_000, "distinct keys of the repair and space suites")
	flag.IntVar(&b.dataKeys, "data-keys", 10_000_000, "distinct keys of shapes/data")
	flag.StringVar(&b.dataFolder, "data", "", "`folder` in which shapes/data keeps its clusters for the next run")
	flag.TextVar(b.only, "only", b.only, "measure only the rows of shapes and overload/large that match this `regexp`")
	flag.StringVar(&b.chart, "chart", "", "SVG `file` to draw shapes/keys in")
	flag.StringVar(&b.profiles, "profiles", "", "`folder` for the CPU profiles of the nodes under each row of shapes")
	flag.StringVar(&b.dyndFlags, "dynd", "", "more `flags` for every dynd")
	flag.Usage = usage
	flag.Parse()
	chosen := choose(flag.Args())
	if len(chosen) == 0 || b.rounds < 1 {
		usage()
		os.Exit(2)
	}
	status := 0
	for _, s := range chosen {
		fmt.Fprintf(b.out, "\n%s: %s\n\n", s.name, s.about)
		if err := s.run(b); err != nil {
			fmt.Fprintf(os.Stderr, "bench: %s: %v\n", s.name, err)
			status = 1
		}
	}
	os.Exit(status)
}

func usage() {
	fmt.Fprint(os.Stderr, "Usage: go run ./bench [flags] [all | SUITE...]\n\nSuites:\n")
	for _, s := range suites {
		fmt.Fprintf(os.Stderr, "  %-22s %s\n", s.name, s.about)
	}
	fmt.Fprint(os.Stderr, "\nFlags:\n")
	flag.PrintDefaults()
}

// choose returns the named suites, or none if a name is unknown. A name covers its parts: NAME/PART.
func choose(names []string) (chosen []suite) {
	if len(names) == 0 {
		return suites[:1]
	}
	if slices.Equal(names, []string{"all"}) {
		return suites
	}
	for _, name := range names {
		named := slices.DeleteFunc(slices.Clone(suites), func(s suite) bool { return !strings.HasPrefix(s.name+"/", name+"/") })
		if len(named) == 0 {
			return nil
		}
		chosen = append(chosen, named...)
	}
	return chosen
}

// withLayout lends use a fresh cluster with default settings, not yet started.
func (b *bench) withLayout(o harness.Options, use func(*harness.Cluster) error) (err error) {
	dir, err := os.MkdirTemp("", "dynring-bench")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	return b.withLayoutIn(dir, o, use)
}

func (b *bench) withLayoutIn(dir string, o harness.Options, use func(*harness.Cluster) error) (err error) {
	o.DefaultMemory, o.Flags = true, slices.Concat(o.Flags, strings.Fields(b.dyndFlags))
	c, err := harness.NewCluster(dir, o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	return use(c)
}

// withCluster lends use a fresh, settled cluster with default settings.
func (b *bench) withCluster(o harness.Options, use func(*harness.Cluster) error) error {
	return b.withLayout(o, settled(use))
}

// settled starts a cluster before use gets it.
func settled(use func(*harness.Cluster) error) func(*harness.Cluster) error {
	return func(c *harness.Cluster) error {
		if err := c.Start(); err != nil {
			return err
		}
		if err := c.AwaitSettled(); err != nil {
			return err
		}
		return use(c)
	}
}
