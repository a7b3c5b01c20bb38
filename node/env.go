package node

import (
	"log/slog"
	"math"
	"math/rand/v2"
	"path/filepath"
	"syscall"
	"time"

	"dynring/coordination/zab"
	"dynring/storage"
	"dynring/storage/disk"
	"dynring/transport"
)

// Env is all of the outside world that a node touches. Each part has a twin in memory,
// so that whole clusters run in one test.
type Env struct {
	OpenDisk func(dataDir string) (storage.Disk, error)
	OpenLog  func(dataDir string) zab.FS
	Network  transport.Network
	Now      func() time.Time // the wall clock; time-outs do not go by it
	Random   func() uint64    // safe for concurrent use
	Log      *slog.Logger
	MaxFiles int // that the process may have open; 0 is any number
}

// SystemEnv is the real world.
func SystemEnv(log *slog.Logger) Env {
	return Env{
		OpenDisk: func(dataDir string) (storage.Disk, error) { return storage.OpenFolder(dataDir, log) },
		OpenLog:  func(dataDir string) zab.FS { return disk.Dir(filepath.Join(dataDir, "zab")) },
		Network:  transport.System{},
		Now:      time.Now,
		Random:   rand.Uint64,
		Log:      log,
		MaxFiles: maxFiles(),
	}
}

// maxFiles reads the soft limit, which Go has raised to the hard one.
func maxFiles() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // If it fails, no limit is known.
	return int(min(limit.Cur, math.MaxInt32))
}
