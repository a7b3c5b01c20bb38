package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dynring/test/harness"
)

const (
	// Debian's kazoo, and the interpreter that sees it.
	kazooTests = "/usr/lib/python3/dist-packages/kazoo/tests"
	python     = "/usr/bin/python3"

	// The first of these dials a fixed port that is not ours. The others need ZooKeeper's
	// reconfig and read-only mode, which dynring does not have.
	kazooLeftOut = "not TestClientConstructor and not TestReconfig and not TestReadOnlyMode"
	kazooPasses  = "230 passed"
)

// kazoo runs those of kazoo's own tests that talk to a server.
func kazoo(sources, scratch string) (string, error) {
	tests := filepath.Join(scratch, "tests")
	if err := os.CopyFS(tests, os.DirFS(kazooTests)); err != nil {
		return "", err
	}
	if err := steadyKazoo(tests); err != nil {
		return "", err
	}
	args := []string{"-m", "pytest", "-q", "-p", "dynring_plugin", "-p", "no:cacheprovider", "--disable-warnings", "--tb=short", "-k", kazooLeftOut}
	for name := range strings.FieldsSeq("client connection barrier cache counter election lease lock partitioner party queue watchers") {
		args = append(args, "test_"+name+".py")
	}
	return withCluster(scratch, harness.Options{Patient: true}, func(c *harness.Cluster) (string, error) {
		control := httptest.NewServer(controlOf(c))
		defer control.Close()
		cmd := harness.Command(python, args...)
		cmd.Dir = tests
		cmd.Env = append(cmd.Environ(), "PYTHONPATH="+sources, "PYTHONDONTWRITEBYTECODE=1", "CLUSTER_HOSTS="+hosts(c), "CLUSTER_CONTROL="+control.URL)
		summary, err := lastLine(harness.Run(cmd))
		if err == nil && (!strings.HasPrefix(summary, kazooPasses) || strings.Contains(summary, "skipped")) {
			err = fmt.Errorf("want %s and none skipped, got %s", kazooPasses, summary)
		}
		return summary, err
	})
}

// controlOf lets the tests stop and start the node with a given ZooKeeper address.
func controlOf(c *harness.Cluster) http.Handler {
	mux := http.NewServeMux()
	route := func(pattern string, act func(*harness.Node) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			err := errors.New("no such node")
			if i := slices.Index(c.Addrs("zookeeper"), r.PathValue("address")); i >= 0 {
				err = act(c.Nodes[i])
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	route("POST /stop/{address}", func(n *harness.Node) error { return n.Stop() })
	route("POST /run/{address}", func(n *harness.Node) error { return errors.Join(n.Start(), n.AwaitCoordination()) })
	return mux
}
