package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"dynring/client"
	"dynring/status"
	"dynring/test/harness"
)

// The keys and values are those of the load generator.
const (
	loadBucket = "default"
	valueSize  = 1000
)

// loaded is a cluster that holds -repair-keys keys. It keeps no hints, so all that a node
// misses is left to repair.
type loaded struct {
	*bench
	*harness.Cluster
	client *client.Client
}

func (b *bench) withLoaded(use func(loaded) error) error {
	return b.withClient(harness.Options{Flags: []string{"--hint-limit=0"}}, func(l loaded) error {
		if err := l.write(client.OpPut, b.repairKeys); err != nil {
			return err
		}
		return use(l)
	})
}

// withClient lends use an empty cluster.
func (b *bench) withClient(o harness.Options, use func(loaded) error) error {
	return b.withCluster(o, func(c *harness.Cluster) error {
		api, err := client.New(client.Config{Addrs: c.Addrs("http")[:1]})
		if err != nil {
			return err
		}
		defer api.Close()
		return use(loaded{b, c, api})
	})
}

// write puts or deletes the first keys, in batches. Their tokens scatter them over the ring.
func (l loaded) write(kind string, keys int) error {
	op := client.Op{Kind: kind}
	if kind == client.OpPut {
		op.Value = randomValue(valueSize)
	}
	return inBulk(l.client, loadBucket, 0, keys, op)
}

// inBulk does one thing to the keys from first up to end.
func inBulk(db *client.Client, bucket string, first, end int, op client.Op) error {
	const batchSize = 500
	return inParallel((end-first+batchSize-1)/batchSize, 4, func(i int) error {
		from := first + i*batchSize
		_, err := batch(context.Background(), db, bucket, from, min(batchSize, end-from), op)
		return err
	})
}

// repair runs a pass on all nodes.
func (l loaded) repair() (status.RepairRun, error) {
	run, err := l.client.Repair(context.Background(), false, nil)
	for _, n := range run.Nodes {
		if n.Error != "" {
			err = errors.Join(err, fmt.Errorf("repair on %s: %s", n.Name, n.Error))
		}
	}
	return run, err
}

// await returns the first report of a node that is as wanted. It asks another node, which
// answers before this one has started.
func (l loaded) await(n *harness.Node, wanted func(status.Node) bool) (report status.Node, err error) {
	err = harness.Await(func() error {
		cluster, err := l.Nodes[0].Status()
		i := slices.IndexFunc(cluster.Nodes, func(member status.Node) bool { return member.Name == n.Name })
		if i >= 0 && wanted(cluster.Nodes[i]) {
			report = cluster.Nodes[i]
			return nil
		}
		return errors.Join(err, fmt.Errorf("%s is not as wanted: %+v", n.Name, cluster))
	})
	return report, err
}

// metric adds up a counter, or a histogram's count, over nodes. With a label's value, it
// takes only the series whose first label contains that.
func metric(nodes []*harness.Node, name, label string) (sum float64, _ error) {
	for _, n := range nodes {
		reply, err := n.Request(http.MethodGet, "/metrics", "")
		if err != nil {
			return 0, err
		}
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(strings.NewReader(reply.Body))
		if err != nil {
			return 0, err
		}
		for _, m := range families[name].GetMetric() {
			if label == "" || strings.Contains(m.GetLabel()[0].GetValue(), label) {
				sum += m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
			}
		}
	}
	return sum, nil
}

// traffic is the load generator at work on the first two nodes, for as long as it is needed.
type traffic struct {
	*harness.Process
	nodes []*harness.Node
}

func (l loaded) startTraffic() (traffic, error) {
	program, err := l.loadProgram()
	if err != nil {
		return traffic{}, err
	}
	cmd := harness.Command(program, "-addrs", strings.Join(l.Addrs("http")[:2], ","), "-keys", strconv.Itoa(l.repairKeys),
		"-reads", half.reads, "-fill=false", "-for", "1h")
	process, err := harness.StartProcess(cmd, filepath.Join(filepath.Dir(l.Nodes[0].DataDir), "load.log"))
	time.Sleep(time.Second)
	return traffic{process, l.Nodes[:2]}, err
}

// rateDuring returns the requests served a second while work ran, and how long that was.
func (t traffic) rateDuring(work func() error) (rate, seconds float64, err error) {
	served := func() (float64, error) { return metric(t.nodes, "dynring_http_request_duration_seconds", "/v1/kv/") }
	before, err := served()
	if err != nil {
		return 0, 0, err
	}
	began := time.Now()
	if err := work(); err != nil {
		return 0, 0, err
	}
	seconds = time.Since(began).Seconds()
	after, err := served()
	return (after - before) / seconds, seconds, err
}
