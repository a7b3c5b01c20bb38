// Package harness runs real dynd and dynctl processes for tests and benchmarks.
//
// Every cluster has loopback addresses of its own, so tests may run side by side. A test calls
// [Start] or [New], which fail it if a node reports a data race or panics, and print the logs
// if it fails. Other programs use [NewCluster].
package harness

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// Root returns the module's folder.
var Root = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOMOD: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(out))), nil
})

// Binary returns the path of dynd or dynctl, built with the race detector if the caller was.
func Binary(name string) (string, error) {
	dir, err := build()
	return filepath.Join(dir, name), err
}

// build keeps the programs under bin/, where "go build" links them again only after a change.
var build = sync.OnceValues(func() (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	dir, args := filepath.Join(root, "bin", "harness"), []string{"build"}
	if Raced() {
		dir, args = dir+"-race", append(args, "-race")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	// The tests of several packages get here at once.
	lock, err := os.Create(dir + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	cmd := exec.Command("go", append(args, "-o", dir+"/", "./cmd/...")...)
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return dir, dependOnSources(root)
})

// dependOnSources lists the module's folders. "go test" notes what a test opens, and would
// otherwise repeat a cached pass after a change to code that only the programs import.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{".git", "bin", "dynring-data"}, entry.Name()) {
			return fs.SkipDir
		}
		return err
	})
}

// Raced reports whether this program, and so each that it builds, has the race detector.
func Raced() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
