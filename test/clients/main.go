// Command clients runs unmodified ZooKeeper and Cassandra clients against real dynd processes, each
// against a cluster of its own. Start it through run.sh, which installs them.
package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"dynring/test/harness"
)

// A suite gets the folder of these sources, and an empty one to work in.
type suite func(sources, scratch string) (summary string, err error)

var suites = map[string]suite{
	"go": goClient, "kazoo": kazoo, "zkcli": zkCli, "curator": curator,
	"cqlsh": cqlsh, "drivers": drivers, "gocql": gocqlTests, "ycsb": ycsb, "differential": differential,
}

func main() {
	names := os.Args[1:]
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(suites))
	}
	status := 0
	for _, name := range names {
		start := time.Now()
		if summary, err := run(name); err != nil {
			fmt.Fprintf(os.Stderr, "FAIL %s: %v\n", name, err)
			status = 1
		} else {
			fmt.Printf("ok   %s: %s (%.0f s)\n", name, summary, time.Since(start).Seconds())
		}
	}
	os.Exit(status)
}

func run(name string) (summary string, err error) {
	if suites[name] == nil {
		return "", fmt.Errorf("no such client; there are %v", slices.Sorted(maps.Keys(suites)))
	}
	root, err := harness.Root()
	if err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp("", "dynring-clients")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	return suites[name](filepath.Join(root, "test", "clients"), scratch)
}

// withCluster lends use three running nodes that have settled.
func withCluster(scratch string, o harness.Options, use func(*harness.Cluster) (string, error)) (summary string, err error) {
	c, err := harness.NewCluster(scratch, o)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	if err := c.Start(); err != nil {
		return "", err
	}
	if err := c.AwaitSettled(); err != nil {
		return "", err
	}
	for _, n := range c.Nodes {
		if err := n.AwaitCoordination(); err != nil {
			return "", err
		}
	}
	return use(c)
}

func hosts(c *harness.Cluster) string { return strings.Join(c.Addrs("zookeeper"), ",") }

// lastLine returns the last line that a program printed, or everything if it failed.
func lastLine(out harness.Output) (string, error) {
	if out.Status != 0 {
		return "", fmt.Errorf("exit status %d\n%s\n%s", out.Status, out.Stdout, out.Stderr)
	}
	text := strings.TrimSpace(out.Stdout)
	return text[strings.LastIndexByte(text, '\n')+1:], nil
}

func goClient(sources, _ string) (string, error) {
	return lastLine(harness.Run(harness.Command("go", "test", "-count=1", filepath.Join(sources, "..", "zookeeper"))))
}
