// Command layers checks the shape of the module in the current folder: a package imports only
// those after it in the list of layers, and only benchmarks reach outside the repository.
package main

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const module = "dynring/"

// layers lists folders from the top down. A folder that is not listed ranks with its parent.
var layers = []string{
	"bench", "examples", "test", // beside the product, which never imports them
	"cmd/dynd", "cmd/dynctl", "cmd/internal", // programs
	"node", "client", // wiring
	"api/rest", "api/web", "api/cql", "api/zk", "api/wire", // front ends
	"backup", "backup/archive", "auth", "kv", "table", "coordination/config", "coordination/lock", "coordination", "coordination/tree", "coordination/jute", "coordination/zab", // models
	"cluster", "antientropy", "quorum", // replication
	"storage", "gossip", "transport", "admit", "heat", // plumbing
	"status", "topology", "ring", "record", "vclock", "codec", "wait", // values
}

// outside matches the folder beside the repository that holds the benchmarks' load generator.
var outside = regexp.MustCompile(`(\.\.|/work)/shared\b`)

// ignored folders hold no source.
var ignored = []string{".git", "bin", "dynring-data"}

func main() {
	problems, err := check(os.DirFS("."))
	if err != nil {
		problems = append(problems, err.Error())
	}
	if len(problems) > 0 {
		fmt.Fprintln(os.Stderr, strings.Join(problems, "\n"))
		os.Exit(1)
	}
	fmt.Println("layers: in order")
}

// check returns one line for each breach of the rules.
func check(tree fs.FS) (problems []string, err error) {
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains(ignored, name):
			return fs.SkipDir
		case !entry.Type().IsRegular():
			return nil
		}
		text, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		if found := outside.Find(text); found != nil && !strings.HasPrefix(name, "bench/") {
			problems = append(problems, fmt.Sprintf("%s: mentions %s, which only bench/ may", name, found))
		}
		// Tests are free to start the layers above the one that they test.
		if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			problems = append(problems, checkImports(name, text)...)
		}
		return nil
	})
	return problems, err
}

func checkImports(name string, text []byte) (problems []string) {
	own := rank(path.Dir(name))
	if own < 0 {
		return []string{name + ": belongs to no layer; add its folder to test/layers/main.go"}
	}
	file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly)
	if err != nil {
		return []string{err.Error()}
	}
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked the literal
		if folder, ours := strings.CutPrefix(imported, module); ours && rank(folder) < own {
			problems = append(problems, fmt.Sprintf("%s: imports %s, which is above it", name, folder))
		}
	}
	return problems
}

// rank is a folder's place in layers, or -1.
func rank(folder string) int {
	for ; folder != "."; folder = path.Dir(folder) {
		if i := slices.Index(layers, folder); i >= 0 {
			return i
		}
	}
	return -1
}
