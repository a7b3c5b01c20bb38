//go:build netns

package faults

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"dynring/api/wire"
	"dynring/client"
	"dynring/test/harness"
)

// Of three nodes one is dead, so each write needs both others. Each of those in turn is traced,
// with its syncs held back. strace logs the end of a call before the node can go on, so when a
// client has its answer, the log must show the value written and then synced. Between them the
// two nodes are coordinator and replica, leader and follower.
func TestNodesSyncBeforeTheyAcknowledge(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Flags: []string{"--hint-limit=0", "--request-timeout=1m", "--election-timeout=10s"}})
	leader, err := harness.AwaitLeader(c.Nodes)
	require.NoError(t, err)
	followers := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *harness.Node) bool { return n == leader })
	pair := []*harness.Node{leader, followers[0]}
	writers := []writer{newWriter(t, pair[0]), newWriter(t, pair[1])}
	followers[1].Kill()

	for i, n := range pair {
		trace := startTrace(t, n)
		for j, through := range writers {
			for kind, write := range through.writes {
				value := rand.Text()
				trace.skip()
				require.NoError(t, write(value), kind)
				log := trace.read()
				require.True(t, syncedAfterWrite(log, value), "%s acknowledged %s before %s had synced it:\n%.20000s", pair[j].Name, kind, n.Name, log)
			}
			// So large a value skips the journal, and goes into Badger's mapped files.
			trace.skip()
			_, err := through.db.Put(t.Context(), "b", rand.Text(), make([]byte, 1<<20), client.WriteOptions{})
			require.NoError(t, err)
			require.Subset(t, mappedAndSynced(t, n, trace.read()), []string{".vlog", ".mem"})
		}
		// The check can fail: a write that does not wait for the traced node is found unsynced there.
		require.NoError(t, harness.Await(func() error {
			value := rand.Text()
			_, err := writers[1-i].db.Put(t.Context(), "b", value, []byte(value), client.WriteOptions{W: "one"})
			if err == nil && syncedAfterWrite(trace.read(), value) {
				err = errors.New("a write to one replica is always found synced on another")
			}
			return err
		}))
		trace.Kill()
	}
}

// writer has every kind of write, through one node.
type writer struct {
	db     *client.Client
	writes map[string]func(value string) error
}

func newWriter(t *testing.T, n *harness.Node) writer {
	ctx := t.Context()
	db, session, conn := n.Connect(t)
	_, err := db.CreateTable(ctx, "t", wire.TableDefinition{TableSettings: wire.TableSettings{Families: map[string]wire.Family{"f": {}}}})
	require.NoError(t, err)
	require.NoError(t, session.Query("CREATE KEYSPACE IF NOT EXISTS k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}").Exec())
	require.NoError(t, session.Query("CREATE TABLE IF NOT EXISTS k.t (k int PRIMARY KEY, v text)").Exec())
	return writer{db, map[string]func(string) error{
		"a key":    func(v string) error { return second(db.Put(ctx, "b", "k", []byte(v), client.WriteOptions{})) },
		"a delete": func(v string) error { return second(db.Delete(ctx, "b", v, client.WriteOptions{})) },
		"a cell": func(v string) error {
			return second(db.PutCell(ctx, "t", "r", "f:c", []byte(v), client.PutCellOptions{}))
		},
		"a CQL row":       func(v string) error { return session.Query("INSERT INTO k.t (k, v) VALUES (1, ?)", v).Exec() },
		"a znode":         func(v string) error { return second(conn.Create("/"+v, nil, 0, open)) },
		"a configuration": func(v string) error { return second(db.SetConfig(ctx, "c", []byte(v), client.Conditions{})) },
		"a lock":          func(v string) error { return second(db.Acquire(ctx, v, client.LockOptions{})) },
	}}
}

func second[T any](_ T, err error) error { return err }

// trace is strace at work on a node.
type trace struct {
	*harness.Process
	t       *testing.T
	path    string
	skipped int
}

func startTrace(t *testing.T, n *harness.Node) *trace {
	dir := t.TempDir()
	path := filepath.Join(dir, "calls")
	const syncs = "fsync,fdatasync,msync"
	p, err := harness.StartProcess(harness.Command("strace", "--follow-forks", "--decode-fds=path", "--string-limit=65536", "--output="+path,
		"--trace=write,pwrite64,"+syncs, "--signal=none", "--inject="+syncs+":delay_enter=100ms", fmt.Sprint("--attach=", n.PID()),
	), filepath.Join(dir, "log"))
	require.NoError(t, err)
	t.Cleanup(p.Kill)
	require.NoError(t, harness.Await(func() error {
		if log := p.Log(); !strings.Contains(log, "attached with") {
			return errors.New("strace has not attached: " + log)
		}
		return nil
	}))
	return &trace{Process: p, t: t, path: path}
}

// read returns the calls since the last skip.
func (t *trace) read() string {
	log, err := os.ReadFile(t.path)
	require.NoError(t.t, err)
	return string(log[t.skipped:])
}

func (t *trace) skip() { t.skipped += len(t.read()) }

// succeeded returns the arguments of the calls, of names that match, which began in log and returned 0.
func succeeded(log, names string) (arguments []string) {
	for _, at := range regexp.MustCompile(`(?m)^(\d+) +(?:`+names+`)\((.*?)(\) += 0| <unfinished)`).FindAllStringSubmatchIndex(log, -1) {
		thread, end := log[at[2]:at[3]], log[at[6]:at[7]]
		// A call that another thread's interrupts in the log ends on the next line of its own thread.
		resumed := regexp.MustCompile(`(?m)^` + thread + ` .*`).FindString(log[at[1]:])
		if strings.HasSuffix(end, "= 0") || strings.Contains(resumed, "= 0") {
			arguments = append(arguments, log[at[4]:at[5]])
		}
	}
	return arguments
}

func syncedAfterWrite(log, value string) bool {
	at := regexp.MustCompile(`(?m)^\d+ +p?write(?:64)?\((\d+</[^>]*>), .*` + value).FindStringSubmatchIndex(log)
	return at != nil && slices.Contains(succeeded(log[at[1]:], "fsync|fdatasync"), log[at[2]:at[3]])
}

// mappedAndSynced returns the extensions of the mapped files that were synced.
func mappedAndSynced(t *testing.T, n *harness.Node, log string) (extensions []string) {
	process, err := procfs.NewProc(n.PID())
	require.NoError(t, err)
	mappings, err := process.ProcMaps()
	require.NoError(t, err)
	for _, arguments := range succeeded(log, "msync") {
		address, _, _ := strings.Cut(arguments, ",")
		start, err := strconv.ParseUint(address, 0, 64)
		require.NoError(t, err)
		for _, m := range mappings {
			if uint64(m.StartAddr) == start && strings.HasSuffix(arguments, "MS_SYNC") {
				extensions = append(extensions, filepath.Ext(m.Pathname))
			}
		}
	}
	return extensions
}
