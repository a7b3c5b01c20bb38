package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"dynring/test/harness"
)

const (
	folders, znodesPerFolder = 1000, 1000
	idleSessions             = 5000
	// A snapshot of that tree has under 200 MB, and is due after as much log. These writes
	// make 500 MB, so every node takes at least two while they run.
	writers, writesEach, writeBytes = 12, 10_500, 4000
)

var open = zk.WorldACL(zk.PermAll)

// scale reports how long requests take while a large tree is snapshotted.
func (b *bench) scale() error {
	return b.eachEnsemble(func(e ensemble) (err error) {
		conns := make([]*zk.Conn, len(e.Nodes)+idleSessions)
		defer func() { _ = inParallel(len(conns), 500, func(i int) error { closeSession(conns[i]); return nil }) }()
		busy, idle := conns[:len(e.Nodes)], conns[len(e.Nodes):]
		for i, n := range e.Nodes {
			if busy[i], err = dial(n, 1<<20); err != nil {
				return err
			}
		}
		began := time.Now()
		if err := inParallel(folders, len(busy), func(i int) error { return fillFolder(busy[i%len(busy)], i) }); err != nil {
			return err
		}
		filling := time.Since(began)
		watches, err := e.openSessions(idle)
		if err != nil {
			return err
		}
		latencies, err := e.writeThroughSnapshots(busy)
		if err != nil {
			return err
		}
		sizes, err := eachProcess(e.Cluster, anonymousMiB)
		if err := errors.Join(err, checkSessions(busy[0], watches)); err != nil {
			return err
		}
		slowest := milliseconds(slices.Max(latencies))
		slices.Sort(latencies)
		fmt.Fprintf(b.out, "%s: filled in %.1f s; writes during snapshots: p99.9 %.0f ms, slowest %.0f ms; RssAnon %.0f MiB\n",
			e.name, filling.Seconds(), milliseconds(latencies[len(latencies)*999/1000]), slowest, sizes)
		if e.name == "dynring" {
			b.atMost("slowest write during snapshots, ms", slowest, 100)
		}
		return nil
	}, "--memory=1GiB") // as ZooKeeper's heap; with the znodes of the warm-up, the tree is past half of the default
}

func closeSession(conn *zk.Conn) {
	if conn != nil {
		conn.Close()
	}
}

func fillFolder(conn *zk.Conn, folder int) error {
	path := fmt.Sprintf("/f%d", folder)
	steps := []any{&zk.CreateRequest{Path: path, Acl: open}}
	for i := range znodesPerFolder {
		steps = append(steps, &zk.CreateRequest{Path: fmt.Sprintf("%s/n%d", path, i), Data: make([]byte, 64), Acl: open})
	}
	_, err := conn.Multi(steps...)
	return err
}

// openSessions gives each an ephemeral znode and a watch.
func (e ensemble) openSessions(conns []*zk.Conn) ([]<-chan zk.Event, error) {
	watches := make([]<-chan zk.Event, len(conns))
	return watches, inParallel(len(conns), 50, func(i int) (err error) {
		if conns[i], err = dial(e.Nodes[i%len(e.Nodes)], 1024); err != nil {
			return err
		}
		if _, err = conns[i].Create(fmt.Sprintf("/f0/session%d", i), nil, zk.FlagEphemeral, open); err == nil {
			_, _, watches[i], err = conns[i].ExistsW("/done")
		}
		return err
	})
}

// checkSessions fails unless every session still has both.
func checkSessions(conn *zk.Conn, watches []<-chan zk.Event) error {
	if _, err := conn.Create("/done", nil, 0, open); err != nil {
		return err
	}
	for _, watch := range watches {
		if event := <-watch; event.Type != zk.EventNodeCreated {
			return fmt.Errorf("a watch ended with %+v", event)
		}
	}
	_, stat, err := conn.Exists("/f0")
	if err == nil && stat.NumChildren != znodesPerFolder+idleSessions {
		err = fmt.Errorf("%d of %d sessions are left", stat.NumChildren-znodesPerFolder, idleSessions)
	}
	return err
}

func (e ensemble) writeThroughSnapshots(conns []*zk.Conn) ([]time.Duration, error) {
	began, value := time.Now(), make([]byte, writeBytes)
	latencies := make([]time.Duration, writers*writesEach)
	err := inParallel(len(latencies), writers, func(i int) error {
		start := time.Now()
		_, err := conns[i%len(conns)].Set(fmt.Sprintf("/f%d/n0", i%folders), value, -1)
		latencies[i] = time.Since(start)
		return err
	})
	for _, n := range e.Nodes {
		if err == nil && !snapshottedSince(n, began) {
			err = fmt.Errorf("%s took no snapshot during the writes", n.Name)
		}
	}
	return latencies, err
}

func snapshottedSince(n *harness.Node, since time.Time) (found bool) {
	_ = filepath.WalkDir(n.DataDir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), "snapshot") {
			info, err := entry.Info()
			found = found || err == nil && info.ModTime().After(since)
		}
		return nil // Files come and go.
	})
	return found
}

func inParallel(count, atOnce int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
