package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

func newDevCommand(s *settings) *cobra.Command {
	count := 3
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a whole cluster on this machine, one process a node",
		Long: `Run a whole cluster on this machine, one process a node, until Ctrl-C.

The nodes listen on --listen and the loopback addresses after it or, where only one can be
bound, on ports 10 apart. Their data and logs stay in --data-dir for the next run.`,
		Example: "  dynd dev\n  dynd dev --nodes 5 --data-dir /tmp/five",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := s.load(); err != nil {
				return misuseError{err}
			}
			if found := countDevNodes(s.node.DataDir); found > 0 && !cmd.Flags().Changed("nodes") {
				count = found
			}
			nodes, err := planDev(s, count, canBind)
			if err != nil {
				return misuseError{err}
			}
			return runDev(cmd.Context(), s.node.DataDir, nodes, cmd.OutOrStdout())
		},
	}
	cmd.Flags().Var(whole(&count), "nodes", "number of nodes")
	return cmd
}

// A devCluster supervises the nodes' processes, from one goroutine.
type devCluster struct {
	out     io.Writer
	nodes   []devNode
	running map[string]*os.Process // by node name
	exits   chan devExit
}

type devExit struct {
	node  devNode
	state *os.ProcessState
}

func runDev(ctx context.Context, dir string, nodes []devNode, out io.Writer) error {
	// Otherwise another cluster's answers could pass for ours.
	for _, n := range nodes {
		if err := tryListen(n.http); err != nil {
			return fmt.Errorf("%w; stop what runs there, or choose another --listen", err)
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	ctx, cancel := signal.NotifyContext(ctx, syscall.SIGHUP) // the terminal has closed
	defer cancel()
	restart := make(chan os.Signal, 1)
	signal.Notify(restart, syscall.SIGUSR1)

	c := &devCluster{out: out, nodes: nodes, running: map[string]*os.Process{}, exits: make(chan devExit)}
	defer c.stop()
	if err := c.startMissing(); err != nil {
		return err
	}
	if err := c.awaitReady(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	c.printGuide(dir)
	for {
		select {
		case <-ctx.Done():
			return nil
		case exit := <-c.exits:
			fmt.Fprintf(out, "%s\nStart it again with: kill -USR1 %d\n", c.reap(exit), os.Getpid())
		case <-restart:
			if err := c.startMissing(); err != nil {
				return err
			}
		}
	}
}

func (c *devCluster) startMissing() error {
	for _, n := range c.nodes {
		if c.running[n.name] == nil {
			if err := c.start(n); err != nil {
				return fmt.Errorf("start %s: %w", n.name, err)
			}
		}
	}
	return nil
}

func (c *devCluster) start(n devNode) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(n.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(self, n.args...)
	cmd.Stdout, cmd.Stderr = log, log
	// In a group of its own a node misses the terminal's Ctrl-C, which with our SIGTERM would make two signals.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return err
	}
	c.running[n.name] = cmd.Process
	fmt.Fprintf(c.out, "%s  http://%s  pid %d  log %s\n", n.name, n.http, cmd.Process.Pid, n.log)
	go func() {
		_ = cmd.Wait() // the state tells all
		c.exits <- devExit{n, cmd.ProcessState}
	}()
	return nil
}

// reap notes that a node has ended, and says how.
func (c *devCluster) reap(exit devExit) string {
	delete(c.running, exit.node.name)
	if exit.state.Success() {
		return exit.node.name + " has stopped."
	}
	news := fmt.Sprintf("%s has ended (%s).", exit.node.name, exit.state)
	if log, err := os.ReadFile(exit.node.log); err == nil && exit.state.Exited() {
		lines := strings.Split(strings.TrimSpace(string(log)), "\n")
		news += fmt.Sprintf(" %s ends with:\n  %s", exit.node.log, lines[len(lines)-1])
	}
	return news
}

// awaitReady returns when all nodes are ready, one of them ends, or ctx does.
func (c *devCluster) awaitReady(ctx context.Context) error {
	patience := time.After(15 * time.Second)
	for _, n := range c.nodes {
		for !isReady(n.http) {
			select {
			case <-ctx.Done():
				return nil
			case exit := <-c.exits:
				return errors.New(c.reap(exit))
			case <-patience:
				fmt.Fprintf(c.out, "Still waiting for %s; http://%s/readyz says why.\n", n.name, n.http)
			case <-time.After(50 * time.Millisecond):
			}
		}
	}
	return nil
}

func isReady(address string) bool {
	reply, err := (&http.Client{Timeout: time.Second}).Get("http://" + address + "/readyz")
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	return reply.StatusCode == http.StatusOK
}

func (c *devCluster) printGuide(dir string) {
	first, last := c.nodes[0], c.nodes[len(c.nodes)-1]
	dynctl := "dynctl"
	if _, err := exec.LookPath(dynctl); err != nil {
		dynctl = "go run ./cmd/dynctl"
	}
	fmt.Fprintf(c.out, `
The cluster is ready. In another terminal:

  curl -X PUT -d hello http://%[1]s/v1/kv/demo/greeting
  curl http://%[2]s/v1/kv/demo/greeting
  %[7]s --addr %[1]s status

The status page is at http://%[1]s/ui

To stop %[4]s (with -9, to crash it), and to start the stopped nodes again:

  kill %[3]d
  kill -USR1 %[5]d

Ctrl-C ends all nodes. Their data stays in %[6]s.
`, first.http, last.http, c.running[last.name].Pid, last.name, os.Getpid(), dir, dynctl)
}

// stop drains every node and waits for it.
func (c *devCluster) stop() {
	for _, process := range c.running {
		// Errors mean that it has ended already. A frozen node must wake to see the signal.
		_ = process.Signal(syscall.SIGTERM)
		_ = process.Signal(syscall.SIGCONT)
	}
	for len(c.running) > 0 {
		fmt.Fprintln(c.out, c.reap(<-c.exits))
	}
}
