package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"dynring/test/harness"
)

// figures is one line of the load generator's output.
type figures struct {
	OpsPerSecond float64 `json:"ops_s"`
	P50          float64 `json:"p50_ms"`
	P99          float64 `json:"p99_ms"`
	P999         float64 `json:"p999_ms"`
	Errors       float64 `json:"errors"`
	CPUPerOp     float64 `json:"server_cpu_us_op"`
	ResidentMiB  float64 `json:"server_rss_mib"`
}

// A mix is a share of reads, the rest being writes.
type mix struct{ name, reads string }

var (
	writes, reads, half = mix{"writes", "0"}, mix{"reads", "1"}, mix{"half each", "0.5"}
	mixes               = []mix{writes, reads, half}
)

// loadProgram builds the load generator, once.
func (b *bench) loadProgram() (_ string, err error) {
	if b.builtLoad == "" {
		b.builtLoad, err = b.build("load")
	}
	return b.builtLoad, err
}

// build returns the path of one of the yardstick's programs.
func (b *bench) build(name string) (string, error) {
	root, err := harness.Root()
	if err != nil {
		return "", err
	}
	program := filepath.Join(root, "bin", name)
	if err := harness.Run(harness.Command("go", "build", "-C", b.yardstick, "-o", program, "./"+name)).Err(); err != nil {
		return "", fmt.Errorf("build the yardstick's %s (is -yardstick right?): %w", name, err)
	}
	return program, nil
}

func (b *bench) loadFlags() []string {
	return []string{"-for", b.duration.String(), "-keys", strconv.Itoa(b.keys)}
}

// load drives the nodes on the named port, which also chooses the protocol. Later flags win.
func (b *bench) load(port string, nodes []*harness.Node, flags ...string) (figures, error) {
	program, err := b.loadProgram()
	if err != nil {
		return figures{}, err
	}
	var addrs, pids []string
	for _, n := range nodes {
		addrs, pids = append(addrs, n.Addr(port)), append(pids, strconv.Itoa(n.PID()))
	}
	protocol := strings.Replace(port, "zookeeper", "zk", 1)
	args := append(b.loadFlags(), "-protocol", protocol, "-addrs", strings.Join(addrs, ","), "-pids", strings.Join(pids, ","))
	lines, err := measure(harness.Command(program, append(args, flags...)...), 1)
	if err != nil {
		return figures{}, err
	}
	return lines[0], nil
}

// A contender starts afresh and runs the mixes in order, with more flags for the load generator.
type contender struct {
	name string
	run  func(mixes []mix, flags ...string) ([]figures, error)
}

// dynring is a three-node cluster, reached on the named port.
func (b *bench) dynring(port string) contender {
	return contender{"dynring", func(mixes []mix, flags ...string) (all []figures, err error) {
		err = b.withCluster(harness.Options{}, func(c *harness.Cluster) error {
			for i, m := range mixes {
				f, err := b.load(port, c.Nodes, append([]string{"-reads", m.reads, "-fill=" + strconv.FormatBool(i == 0)}, flags...)...)
				if err != nil {
					return err
				}
				all = append(all, f)
			}
			return nil
		})
		return all, err
	}}
}

// peer is three servers that the yardstick starts: bare, etcd (Debian's etcd-server) or zookeeper.
func (b *bench) peer(name string) contender {
	return contender{name, func(mixes []mix, flags ...string) ([]figures, error) {
		var shares []string
		for _, m := range mixes {
			shares = append(shares, m.reads)
		}
		args := append([]string{filepath.Join(b.yardstick, "peers.py"), name, "--reads", strings.Join(shares, ",")}, b.loadFlags()...)
		// Not a harness command: killed with us, the script would leave its servers running.
		return measure(exec.Command("python3", append(args, flags...)...), len(mixes))
	}}
}

// measure runs a command that prints count lines of figures.
func measure(cmd *exec.Cmd, count int) ([]figures, error) {
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmd, err)
	}
	lines, decoder := make([]figures, count), json.NewDecoder(bytes.NewReader(out))
	for i := range lines {
		if err := decoder.Decode(&lines[i]); err != nil {
			return nil, fmt.Errorf("output of %s: %w", cmd, err)
		}
	}
	return lines, nil
}
