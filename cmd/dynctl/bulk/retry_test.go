package bulk

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/api/wire"
	"dynring/client"
)

type silent struct{}

func (silent) Begin(string, int) {}
func (silent) Add(int)           {}
func (silent) Warn(string)       {}

// flakyNode answers each key's operations with the statuses in turn, and then serves them.
type flakyNode struct {
	statuses []int
	mu       sync.Mutex
	tries    map[string]int
	stored   map[string]wire.Value
}

func (n *flakyNode) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var reply struct {
		wire.BatchReply
		wire.KeyPage
	}
	var batch wire.Batch
	_ = json.NewDecoder(r.Body).Decode(&batch) // a GET has none
	for _, op := range batch.Ops {
		reply.Results = append(reply.Results, n.run(op))
	}
	for key := range n.stored {
		reply.Keys = append(reply.Keys, wire.NewKey(key))
	}
	_ = json.NewEncoder(w).Encode(reply)
}

func (n *flakyNode) run(op wire.Op) wire.Result {
	key := *op.Key.Text
	try := n.tries[op.Op+key]
	n.tries[op.Op+key]++
	switch {
	case strings.HasSuffix(key, "0") && try < len(n.statuses):
		return wire.Result{Status: n.statuses[try], Error: &wire.Error{Code: "trouble", Message: "trouble"}}
	case op.Op == wire.OpGet:
		return wire.Result{Status: http.StatusOK, Content: wire.Content{Value: n.stored[key]}}
	}
	n.stored[key] = op.Value
	return wire.Result{Status: http.StatusNoContent}
}

func startFlaky(t *testing.T, statuses ...int) (*flakyNode, *client.Client, string) {
	node := &flakyNode{statuses: statuses, tries: map[string]int{}, stored: map[string]wire.Value{}}
	server := httptest.NewServer(node)
	t.Cleanup(server.Close)
	c, err := client.New(client.Config{Addrs: []string{server.URL}})
	require.NoError(t, err)
	t.Cleanup(c.Close)

	var lines strings.Builder
	for i := range 40 {
		fmt.Fprintf(&lines, `{"key":"k%d","value":"v%[1]d"}`+"\n", i)
	}
	path := filepath.Join(t.TempDir(), "in.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(lines.String()), 0o600))
	return node, c, path
}

func TestPassingTroubleIsRiddenOut(t *testing.T) {
	node, c, in := startFlaky(t, 503, 504, 429)
	summary, err := Import(t.Context(), c, "b", in, ImportOptions{RetryFor: time.Minute, Progress: silent{}})
	require.NoError(t, err)
	require.Equal(t, 40, summary.Keys)
	require.Equal(t, 1, node.tries["putk1"], "what has succeeded is not sent again")

	out := filepath.Join(t.TempDir(), "out.jsonl")
	_, err = Export(t.Context(), c, "b", out, ExportOptions{RetryFor: time.Minute, Progress: silent{}})
	require.NoError(t, err)
	lines := func(path string) []string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return strings.Fields(string(text))
	}
	require.ElementsMatch(t, lines(in), lines(out))
}

func TestLastingTroubleEndsAnImport(t *testing.T) {
	_, c, in := startFlaky(t, 507)
	_, err := Import(t.Context(), c, "b", in, ImportOptions{RetryFor: time.Hour, Progress: silent{}})
	require.ErrorIs(t, err, client.ErrDiskFull)

	_, c, in = startFlaky(t, 504)
	_, err = Import(t.Context(), c, "b", in, ImportOptions{Progress: silent{}})
	require.ErrorIs(t, err, client.ErrUnknownOutcome)
	require.ErrorContains(t, err, "36 of 40 keys imported")
}
