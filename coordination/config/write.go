package config

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"dynring/coordination/jute"
	"dynring/coordination/lock"
	"dynring/coordination/tree"
)

// Conditions must all hold, at the moment of the write, or nothing changes.
type Conditions struct {
	Versions []Version // if there are any, the entry has one of them
	Lease    string    // if set, it holds its lock
}

// Set stores a value and returns its version.
func (s *Service) Set(ctx context.Context, path string, value []byte, c Conditions) (Version, error) {
	if len(value) > MaxValueSize {
		return Absent, fmt.Errorf("%w: a configuration value is at most 1 MiB; keep larger ones under a key", ErrTooLarge)
	}
	if value == nil {
		value = []byte{}
	}
	return s.submit(ctx, write{path, value, c})
}

// Delete removes an entry, and none below it. A missing one is no error.
func (s *Service) Delete(ctx context.Context, path string, c Conditions) error {
	_, err := s.submit(ctx, write{path, nil, c})
	return err
}

func (s *Service) submit(ctx context.Context, w write) (Version, error) {
	if err := checkPath(w.path); err != nil {
		return Absent, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	result, err := s.group.Submit(ctx, commandWrite, w.encode())
	version, _ := result.(Version)
	return version, err
}

// write is the one command. A nil value deletes.
type write struct {
	path  string
	value []byte
	Conditions
}

func (w write) encode() []byte {
	b := make([]byte, 0, 64+len(w.path)+len(w.value)+len(w.Lease))
	b = jute.AppendString(jute.AppendBuffer(jute.AppendString(b, w.path), w.value), w.Lease)
	for _, version := range w.Versions {
		b = jute.AppendLong(b, version)
	}
	return b
}

func decodeWrite(args []byte) write {
	r := jute.NewReader(args)
	w := write{r.Text(), r.Buffer(), Conditions{Lease: r.Text()}}
	for len(r.Rest()) > 0 {
		w.Versions = append(w.Versions, Version(r.Long()))
	}
	return w
}

func applyWrite(txn *tree.Txn, args []byte) (any, error) {
	w := decodeWrite(args)
	znode := znodeOf(w.path)
	old, next := entryOf(w.path, txn.Get(znode)), Entry{Path: w.path}
	if err := w.check(txn.Tree, old); err != nil {
		return nil, err
	}
	if w.value != nil {
		next.Value, next.Version = w.value, Version(lock.NextToken(txn))
		store(txn, znode, w.value)
		txn.SetHidden(znode, string(jute.AppendLong(nil, next.Version)))
	} else if old.Version != Absent {
		remove(txn, znode)
	}
	if txn.Overweight() {
		return nil, fmt.Errorf("%w: configuration, locks and znodes would take more than half of --memory; delete some, or raise it on all nodes", ErrTooLarge)
	}
	return next.Version, charge(txn, next.size()-old.size())
}

func (c Conditions) check(t *tree.Tree, entry Entry) error {
	if c.Lease != "" {
		if err := lock.CheckLease(t, c.Lease); err != nil {
			return err
		}
	}
	switch {
	case len(c.Versions) == 0 || slices.Contains(c.Versions, entry.Version):
		return nil
	case entry.Version == Absent:
		return fmt.Errorf("%w: %q does not exist", ErrPrecondition, entry.Path)
	case slices.Contains(c.Versions, Present):
		return nil
	}
	return fmt.Errorf("%w: %q exists and is at version %d; read it again", ErrPrecondition, entry.Path, entry.Version)
}

func store(txn *tree.Txn, znode string, value []byte) {
	if txn.SetData(znode, value) == tree.OK {
		return
	}
	if parent := tree.Parent(znode); txn.Get(parent) == nil {
		store(txn, parent, []byte{})
	}
	txn.Create(znode, value)
}

func remove(txn *tree.Txn, znode string) {
	if txn.Delete(znode) == tree.NotEmpty {
		txn.SetData(znode, []byte{})
		txn.SetHidden(znode, "")
	} else if parent := tree.Parent(znode); parent != tree.ConfigPath {
		if n := txn.Get(parent); n.Hidden() == "" && n.Stat().NumChildren == 0 {
			remove(txn, parent)
		}
	}
}

// size allows for the parents that the entry may need.
func (e Entry) size() int64 {
	if e.Version == Absent {
		return 0
	}
	return int64(len(e.Value) + (1+strings.Count(e.Path, "/"))*MaxPathSize)
}

// charge keeps the size of all entries in the hidden part of their root.
func charge(txn *tree.Txn, growth int64) error {
	if growth == 0 {
		return nil
	}
	total := hiddenNumber(txn.Get(tree.ConfigPath)) + growth
	if total > MaxTotalSize {
		return fmt.Errorf("%w: the configuration would pass its limit of 256 MiB in all; delete entries, or keep bulk data under keys", ErrTooLarge)
	}
	txn.SetHidden(tree.ConfigPath, string(jute.AppendLong(nil, total)))
	return nil
}
