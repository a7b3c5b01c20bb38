package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// folder is a data folder that this process has locked.
type folder struct {
	path string
	root *os.File
}

func openFolder(path string) (*folder, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	root, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("open the data folder: %w", err)
	}
	if err := syscall.Flock(int(root.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = errors.New("it is in use by another process; stop that one, or give each node its own --data-dir")
		}
		return nil, errors.Join(fmt.Errorf("lock the data folder %s: %w", path, err), root.Close())
	}
	return &folder{path, root}, nil
}

func (f *folder) close() error { return f.root.Close() }

// ReadNote implements Disk. On disk a note is its checksum and its data.
func (f *folder) ReadNote(name string) ([]byte, error) {
	path := filepath.Join(f.path, name)
	b, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	note, err := unseal([]byte(name), b)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged; empty the data folder, and the node rebuilds from the others", path)
	}
	return note.State, nil
}

// WriteNote implements Disk.
func (f *folder) WriteNote(name string, data []byte) error {
	path := filepath.Join(f.path, name)
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(binary.BigEndian.AppendUint64(nil, Digest([]byte(name), data)), data...))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(path+".new", path); err != nil {
		return err
	}
	return f.root.Sync()
}

// Free implements Disk.
func (f *folder) Free() (int64, error) {
	var stat syscall.Statfs_t
	if err := syscall.Fstatfs(int(f.root.Fd()), &stat); err != nil {
		return 0, fmt.Errorf("measure the free space of %s: %w", f.path, err)
	}
	return int64(stat.Bavail * uint64(stat.Bsize)), nil
}

// Used implements Disk.
func (f *folder) Used() int64 { return allocated(f.path) }

// allocated counts blocks, since Badger's files are sparse.
func allocated(dir string) (used int64) {
	// Compaction removes files as we go; what cannot be read is left out.
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			if stat, ok := info.Sys().(*syscall.Stat_t); ok {
				used += stat.Blocks * 512
			}
		}
		return nil
	})
	return used
}

// directory makes new files in a folder durable without paying for a sync at every commit.
type directory struct {
	*os.File
	synced time.Time // a modification time that is known to be durable
}

func openDirectory(path string) (*directory, error) {
	file, err := os.Open(path)
	return &directory{File: file}, err
}

func (d *directory) syncIfChanged() error {
	info, err := d.Stat()
	if err != nil || info.ModTime().Equal(d.synced) {
		return err
	}
	// File times move in ticks, so a second change can still follow under the same time.
	const tick = 20 * time.Millisecond
	settled := time.Since(info.ModTime()).Abs() > tick
	if err := d.Sync(); err != nil {
		return err
	}
	if settled {
		d.synced = info.ModTime()
	}
	return nil
}
