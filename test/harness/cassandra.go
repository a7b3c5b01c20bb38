package harness

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
)

// Cassandra is a cluster of real Cassandra, as oracle or as peer.
type Cassandra struct {
	Nodes []*Process
	Addrs []string // HOST:PORT, for CQL
}

// LaunchCassandra starts nodes in dir and waits for nothing. env has the settings of
// bench/cassandra.sh. The caller must Close the cluster.
func LaunchCassandra(dir string, nodes int, env ...string) (*Cassandra, error) {
	root, err := Root()
	if err != nil {
		return nil, err
	}
	script := filepath.Join(root, "bench", "cassandra.sh")
	if out := Run(Command("bash", script)); out.Status != 0 {
		return nil, fmt.Errorf("fetch Cassandra: %w%s", out.Err(), out.Stdout)
	}
	c, seed := &Cassandra{}, randomSubnet().Next()
	for ip := seed; len(c.Nodes) < nodes; ip = ip.Next() {
		folder := filepath.Join(dir, "cassandra-"+ip.String())
		cmd := Command("bash", script, folder, ip.String(), seed.String())
		cmd.Env = append(cmd.Env, env...)
		node, err := StartProcess(cmd, folder+".log")
		if err != nil {
			c.Close()
			return nil, err
		}
		c.Nodes, c.Addrs = append(c.Nodes, node), append(c.Addrs, net.JoinHostPort(ip.String(), "9042"))
	}
	return c, nil
}

// AwaitReady waits until every node serves clients, and sees the others as up.
func (c *Cassandra) AwaitReady() error {
	return Await(func() error {
		for _, node := range c.Nodes {
			switch log := node.Log(); {
			case !node.Running():
				return fmt.Errorf("a node of Cassandra: %w; its log ends:\n%s", errEnded, lastLines(log, 30))
			case !strings.Contains(log, "Startup complete") || strings.Count(log, " is now UP") < len(c.Nodes)-1:
				return errors.New("a node of Cassandra is not up; its log ends:\n" + lastLines(log, 30))
			}
		}
		return nil
	})
}

// Close kills every node.
func (c *Cassandra) Close() {
	for _, node := range c.Nodes {
		node.Kill()
	}
}

// YCSB builds the program in bench/ycsb, and returns its path.
func YCSB() (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	program := filepath.Join(root, "bin", "ycsb")
	return program, Run(Command("go", "build", "-C", filepath.Join(root, "bench", "ycsb"), "-o", program)).Err()
}
