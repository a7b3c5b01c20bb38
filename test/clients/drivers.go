package main

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"dynring/ring"
	"dynring/status"
	"dynring/test/harness"
)

// installDrivers returns the folder that has them.
var installDrivers = sync.OnceValues(func() (string, error) {
	root, err := harness.Root()
	if err != nil {
		return "", err
	}
	return lastLine(harness.Run(harness.Command("bash", filepath.Join(root, "test", "clients", "cql", "install.sh"))))
})

// drivers runs four of Cassandra's drivers side by side. Each is given one node, a node that is
// yet to join, and some keys. It uses its features and prints "ready"; the first node is then
// killed, and the other joins. Meanwhile it writes, until it sees the one as down and the other
// has served it. It reads back every acknowledged write, and prints where it would send each key.
func drivers(sources, scratch string) (string, error) {
	home, err := installDrivers()
	if err != nil {
		return "", err
	}
	gocql := filepath.Join(scratch, "gocql")
	if err := harness.Run(harness.Command("go", "build", "-o", gocql, filepath.Join(sources, "cql", "gocql"))).Err(); err != nil {
		return "", err
	}
	commands := map[string][]string{
		"gocql":  {gocql},
		"Java":   {"java", "-XX:TieredStopAtLevel=1", "-cp", filepath.Join(home, "classes") + ":" + filepath.Join(home, "jars", "*"), "Driver"},
		"Node":   {"node", filepath.Join(home, "driver.mjs")},
		"Python": {filepath.Join(home, "python", "bin", "python"), filepath.Join(sources, "cql", "driver.py")},
	}
	return withCluster(scratch, harness.Options{Patient: true}, func(c *harness.Cluster) (string, error) {
		newcomer, err := c.Add()
		if err != nil {
			return "", err
		}
		args := []string{c.Nodes[0].IP.String(), newcomer.IP.String()}
		for i := range routedKeys {
			args = append(args, fmt.Sprint("key", i))
		}
		running := map[string]*harness.Process{}
		for name, command := range commands {
			if running[name], err = harness.StartProcess(harness.Command(command[0], append(command[1:], args...)...), filepath.Join(scratch, name+".log")); err != nil {
				return "", err
			}
			defer running[name].Kill()
		}
		for name, p := range running {
			if err := awaitReady(p); err != nil {
				return "", fmt.Errorf("%s: %w\n%s", name, err, p.Log())
			}
		}
		c.Nodes[0].Kill()
		if err := newcomer.Start(); err != nil {
			return "", err
		}
		return judgeDrivers(c, running)
	})
}

const routedKeys = 50

func awaitReady(p *harness.Process) error {
	ready := func() bool { return slices.Contains(strings.Split(p.Log(), "\n"), "ready") }
	notReady := errors.New("it did not become ready")
	err := harness.Await(func() error {
		if p.Running() && !ready() {
			return notReady
		}
		return nil
	})
	if err != nil || !ready() {
		return notReady
	}
	return nil
}

func judgeDrivers(c *harness.Cluster, running map[string]*harness.Process) (string, error) {
	var summaries []string
	for _, name := range slices.Sorted(maps.Keys(running)) {
		p := running[name]
		exit, err := p.Wait()
		if err != nil {
			exit = -1
		}
		summary, failure := lastLine(harness.Output{Stdout: p.Log(), Status: exit})
		if err := errors.Join(err, failure, checkReplicas(c, p.Log())); err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		summaries = append(summaries, name+" "+summary)
	}
	return strings.Join(summaries, "; "), nil
}

// checkReplicas holds lines of "replicas KEY IP..." against the ring.
func checkReplicas(c *harness.Cluster, output string) error {
	var r status.Ring
	if err := c.Nodes[1].GetJSON("/v1/ring", &r); err != nil {
		return err
	}
	names := map[string]string{}
	for _, n := range c.Nodes {
		names[n.IP.String()] = n.Name
	}
	checked := 0
	for line := range strings.Lines(output) {
		words := strings.Fields(line)
		if len(words) < 3 || words[0] != "replicas" {
			continue
		}
		token := int64(ring.Hash([]byte(words[1])))
		owners := r.Ranges[max(0, slices.IndexFunc(r.Ranges, func(span status.Range) bool { return token <= span.End }))].Nodes
		if slices.ContainsFunc(words[2:], func(ip string) bool { return !slices.Contains(owners, names[ip]) }) {
			return fmt.Errorf("the driver says %q, but the owners are %v", line, owners)
		}
		checked++
	}
	if checked != routedKeys {
		return fmt.Errorf("the driver routed %d keys of %d", checked, routedKeys)
	}
	return nil
}
