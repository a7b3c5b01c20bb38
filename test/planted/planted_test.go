// Package planted shows that the checkers can fail: it builds the simulation with one bug at a
// time patched into the product, and wants a checker to name the violation.
package planted

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var plant = flag.String("plant", "", "a regular expression for the bugs to build and hunt; each takes some seconds")

// mostSeeds is far more than any bug needs, since a seed does not fix the order of goroutines.
const mostSeeds = 400

type bug struct {
	name              string
	file, old, new    string
	faults, workloads string
	caught            string // a regular expression for what the checker says
}

// patched returns where the bug's file is, and its text with the bug in it.
func (b bug) patched(t *testing.T) (path, text string) {
	path, err := filepath.Abs(filepath.Join("..", "..", b.file))
	require.NoError(t, err)
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), b.old),
		"%s must have %q exactly once; if that code has changed, change the bug %s in test/planted/bugs_test.go with it", b.file, b.old, b.name)
	return path, strings.Replace(string(source), b.old, b.new, 1)
}

// build returns the simulation with the bug in it. The working tree is not touched.
func (b bug) build(t *testing.T) (program string) {
	dir := t.TempDir()
	program, patch, overlay := filepath.Join(dir, "simulation"), filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json")
	path, text := b.patched(t)
	replace, err := json.Marshal(map[string]any{"Replace": map[string]string{path: patch}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(patch, []byte(text), 0o600))
	require.NoError(t, os.WriteFile(overlay, replace, 0o600))
	out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-ldflags=-s", "-overlay", overlay, "-o", program, "../simulation").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return program
}

func (b bug) hunt(t *testing.T) {
	program, caught := b.build(t), regexp.MustCompile("("+b.caught+").*")
	for seed := 1; seed <= mostSeeds; seed++ {
		out, err := exec.CommandContext(t.Context(), program, "-test.cpu=1", "-test.timeout=2m",
			"-seeds=1", fmt.Sprint("-first-seed=", seed), "-faults="+b.faults, "-workloads="+b.workloads).CombinedOutput()
		if verdict := caught.Find(out); err != nil && verdict != nil {
			t.Logf("seed %d: %.150s", seed, verdict)
			return
		}
	}
	t.Fatalf("no checker said %q in %d runs", b.caught, mostSeeds)
}

func TestEachBugFitsTheCodeAndIsCaughtWhenPlanted(t *testing.T) {
	chosen, err := regexp.Compile(*plant)
	require.NoError(t, err)
	hunted := 0
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) { b.patched(t) })
		if *plant != "" && chosen.MatchString(b.name) {
			hunted++
			t.Run(b.name+"/planted", func(t *testing.T) { t.Parallel(); b.hunt(t) })
		}
	}
	require.Equal(t, *plant != "", hunted > 0, "no bug has such a name")
}
