// Package exampletest runs the examples that keep running, against a real node.
package exampletest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/harness"
)

// Start returns a cluster of one that ends with the test, and a client for it.
func Start(t *testing.T) (*harness.Node, *client.Client) {
	n := harness.Start(t, harness.Options{Patient: true, Nodes: 1}).Nodes[0]
	require.NoError(t, n.AwaitCoordination())
	db, err := n.Client()
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return n, db
}

// Program is an example in a goroutine, and the writer that it prints its lines to.
type Program struct {
	Stop  func() // interrupts it, and requires that it ends well
	t     *testing.T
	lines chan string
}

// Run starts main, which is stopped with the test at the latest.
func Run(t *testing.T, main func(context.Context, *Program) error) *Program {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	p := &Program{t: t, lines: make(chan string, 100), Stop: sync.OnceFunc(func() {
		cancel()
		require.NoError(t, <-done)
	})}
	go func() { done <- main(ctx, p) }()
	t.Cleanup(p.Stop)
	return p
}

func (p *Program) Write(line []byte) (int, error) {
	p.lines <- string(line)
	return len(line), nil
}

// Expect requires the next line to be this one.
func (p *Program) Expect(line string) {
	p.t.Helper()
	select {
	case printed := <-p.lines:
		require.Equal(p.t, line+"\n", printed)
	case <-time.After(harness.Patience):
		require.FailNow(p.t, "the example did not print "+line)
	}
}
