package tree

import (
	"slices"
	"strings"
)

// The znodes that exist from the start. Clients can read them and change none.
const (
	LocksPath  = "/dynring/locks"
	ConfigPath = "/dynring/config"
)

// builtInPaths lists parents before their children.
func builtInPaths() []string {
	return []string{"/dynring", ConfigPath, LocksPath, "/zookeeper", "/zookeeper/config", "/zookeeper/quota"}
}

// IsBuiltIn reports whether path is the root, or another znode that exists from the start.
func IsBuiltIn(path string) bool { return path == "/" || slices.Contains(builtInPaths(), path) }

// ValidPath reports whether ZooKeeper allows path as the name of a znode.
func ValidPath(path string) bool {
	if path == "/" {
		return true
	}
	if !strings.HasPrefix(path, "/") || strings.ContainsFunc(path, forbidden) {
		return false
	}
	for name := range strings.SplitSeq(path[1:], "/") {
		if name == "" || name == "." || name == ".." {
			return false
		}
	}
	return true
}

// forbidden also covers bytes that are not UTF-8, which read as U+FFFD.
func forbidden(r rune) bool {
	return r <= 0x1f || r >= 0x7f && r <= 0x9f || r >= 0xd800 && r <= 0xf8ff || r >= 0xfff0
}

// Parent returns path without its last name. The root is its own parent.
func Parent(path string) string {
	if slash := strings.LastIndexByte(path, '/'); slash > 0 {
		return path[:slash]
	}
	return "/"
}

// childPrefix is what the paths of all descendants start with.
func childPrefix(path string) string {
	if path == "/" {
		return path
	}
	return path + "/"
}

func depth(path string) int {
	if path == "/" {
		return 0
	}
	return strings.Count(path, "/")
}
