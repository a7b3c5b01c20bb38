package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"dynring/test/harness"
)

const memoryCap = 1 << 30

// withCapped lends use a settled cluster whose nodes the kernel kills at memoryCap each.
func (b *bench) withCapped(use func(*harness.Cluster) error) error {
	var groups []string
	removeGroups := func() (err error) {
		for _, group := range groups {
			err = errors.Join(err, os.Remove(group))
		}
		return err
	}
	// Cgroups outlive the process that made them, so an interrupt ends the nodes, and the run by that.
	interrupted, done := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(interrupted)
	defer close(done)
	err := b.withLayout(harness.Options{}, func(c *harness.Cluster) error {
		for _, n := range c.Nodes {
			group, err := newMemoryGroup(n.Name)
			if err != nil {
				fmt.Fprintf(b.out, "%s runs without a cap, so go by its peak memory: %v\n", n.Name, err)
				continue
			}
			groups = append(groups, group)
			n.Under = []string{"sh", "-c", `echo $$ >"$0" && exec "$@"`, filepath.Join(group, "cgroup.procs")}
		}
		if err := c.Start(); err != nil {
			return err
		}
		go func() {
			select {
			case <-interrupted:
				fmt.Fprintln(os.Stderr, "bench: interrupted", errors.Join(c.Close(), removeGroups()))
				os.Exit(1)
			case <-done:
			}
		}()
		if err := c.AwaitSettled(); err != nil {
			return err
		}
		return use(c)
	})
	return errors.Join(err, removeGroups())
}

// newMemoryGroup makes a cgroup below this process's own, so that the limits on that still hold.
func newMemoryGroup(name string) (string, error) {
	self, err := procfs.Self()
	if err != nil {
		return "", err
	}
	ours, err := self.Cgroups()
	at := slices.IndexFunc(ours, func(g procfs.Cgroup) bool { return slices.Contains(g.Controllers, "memory") })
	if at < 0 {
		return "", errors.Join(errors.New("the memory controller of cgroup v1 is not mounted"), err)
	}
	group := filepath.Join("/sys/fs/cgroup/memory", ours[at].Path, fmt.Sprintf("dynring-bench-%d-%s", self.PID, name))
	if err := os.Mkdir(group, 0o755); err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(group, "memory.limit_in_bytes"), []byte(strconv.Itoa(memoryCap)), 0o644); err != nil {
		return "", errors.Join(err, os.Remove(group))
	}
	return group, nil
}

// watchMemory follows the RssAnon of the fullest node, in MiB, until peak is called.
func watchMemory(c *harness.Cluster) (peak func() float64) {
	var watching sync.WaitGroup
	most, done := 0.0, make(chan struct{})
	watching.Go(func() {
		for tick := time.Tick(20 * time.Millisecond); ; {
			if sizes, err := eachProcess(c, anonymousMiB); err == nil { // A node that has died is reported as such.
				most = max(most, slices.Max(sizes))
			}
			select {
			case <-tick:
			case <-done:
				return
			}
		}
	})
	return func() float64 {
		close(done)
		watching.Wait()
		return most
	}
}
