//go:build linux

package soak

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"dynring/test/harness"
)

const mib = 1 << 20

// A gauge is something that a node holds.
type gauge struct {
	name string
	// By how much its lowest and its highest value may rise from the second third of the run to
	// the last. A leak lifts the floor. A ceiling of 0 is not judged: any stall sets a new one.
	floor, ceiling float64
}

// Disk use is a sawtooth that moves in whole files: 256 MiB in the value log, 16 MiB in ZAB's.
var gauges = []gauge{
	{"live heap MiB", 4, 0},
	{"resident MiB", 16, 32},
	{"goroutines", 5, 0},
	{"file handles", 5, 0},
	{"mappings", 20, 0},
	{"value log MiB", 256, 512},
	{"tables MiB", 4, 0},
	{"other files MiB", 32, 64},
}

// flat judges a series. Its first third is left out, as the time in which caches fill.
func (g gauge) flat(series []float64) (summary string, ok bool) {
	third := len(series) / 3
	middle, last := series[third:2*third], series[2*third:]
	summary = fmt.Sprintf("%-16s %7.1f to %7.1f, then %7.1f to %7.1f", g.name, slices.Min(middle), slices.Max(middle), slices.Min(last), slices.Max(last))
	return summary, slices.Min(last) <= slices.Min(middle)+g.floor && (g.ceiling == 0 || slices.Max(last) <= slices.Max(middle)+g.ceiling)
}

// probe watches one node.
type probe struct {
	node    *harness.Node
	series  map[string][]float64
	metrics map[string]float64 // the latest
	files   map[string]bool    // all that it has had; true if it still has
}

func newProbe(n *harness.Node) *probe {
	return &probe{node: n, series: map[string][]float64{}, files: map[string]bool{}}
}

func (p *probe) sample() (map[string]float64, error) {
	// After a collection the heap holds only what is live.
	_, err := p.node.Request(http.MethodGet, "/debug/pprof/heap?gc=1", "")
	if err != nil {
		return nil, err
	}
	if p.metrics, err = p.node.Metrics(); err != nil {
		return nil, err
	}
	goroutines, err := p.node.Request(http.MethodGet, "/debug/pprof/goroutine?debug=1", "")
	if err != nil {
		return nil, err
	}
	process, err := procfs.NewProc(p.node.PID())
	if err != nil {
		return nil, err
	}
	status, statusErr := process.NewStatus()
	mappings, mapsErr := process.ProcMaps()
	sample := map[string]float64{
		"live heap MiB": p.metrics["go_memstats_heap_alloc_bytes"] / mib,
		"resident MiB":  float64(status.RssAnon) / mib, // mapped files are the kernel's cache
		"goroutines":    unpooled(goroutines.Body),
		"file handles":  p.metrics["process_open_fds"],
		"mappings":      float64(len(mappings)),
	}
	err = errors.Join(statusErr, mapsErr, p.weigh(sample))
	for _, g := range gauges {
		p.series[g.name] = append(p.series[g.name], sample[g.name])
	}
	return sample, err
}

var (
	stack = regexp.MustCompile(`(?m)^(\d+) @.*\n(?:#\t0x\w+\t(\S+)\+)?`)
	// A node keeps so many idle workers, by where they wait. Each stall leaves it with more, up to these limits.
	pools = map[string]float64{"dynring/quorum.(*Engine).work": 64, "dynring/api/cql.(*Server).nextRequest": 128}
)

// unpooled counts the goroutines of a profile, apart from idle workers within their limits.
func unpooled(profile string) (total float64) {
	room := maps.Clone(pools)
	for _, match := range stack.FindAllStringSubmatch(profile, -1) {
		count, _ := strconv.ParseFloat(match[1], 64) // the pattern admits only digits
		pooled := min(count, room[match[2]])
		room[match[2]] -= pooled
		total += count - pooled
	}
	return total
}

// saveProfiles leaves what it takes to find a leak, which -artifacts keeps.
func (p *probe) saveProfiles(t *testing.T) {
	for _, kind := range []string{"heap", "goroutine"} {
		reply, err := p.node.Request(http.MethodGet, "/debug/pprof/"+kind+"?gc=1", "")
		require.NoError(t, err)
		name := fmt.Sprintf("%s-%s-%s.pprof", p.node.Name, kind, time.Now().Format("150405"))
		require.NoError(t, os.WriteFile(filepath.Join(t.ArtifactDir(), name), []byte(reply.Body), 0o600))
	}
}

// weigh adds the blocks that the node's files take, many of which are sparse.
func (p *probe) weigh(sample map[string]float64) error {
	for path := range p.files {
		p.files[path] = false
	}
	return filepath.WalkDir(p.node.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err == nil { // or it has just been removed
			kind := "other files MiB"
			switch filepath.Ext(path) {
			case ".vlog":
				kind = "value log MiB"
			case ".sst", ".mem":
				kind = "tables MiB"
			}
			sample[kind] += float64(info.Sys().(*syscall.Stat_t).Blocks) * 512 / mib
			p.files[path] = true
		}
		return nil
	})
}

// removed counts the files of a pattern that were seen and have gone.
func (p *probe) removed(pattern string) (count int) {
	for path, there := range p.files {
		if match, _ := filepath.Match(filepath.Join(p.node.DataDir, pattern), path); match && !there {
			count++
		}
	}
	return count
}

func TestLeakIsToldFromSawtooth(t *testing.T) {
	g := gauge{"disk", 10, 50}
	for name, c := range map[string]struct {
		at   func(i int) int
		flat bool
	}{
		"filling, then level": {func(i int) int { return 10 * min(i, 100) }, true},
		"sawtooth":            {func(i int) int { return 10 * (i % 90) }, true},
		"slow leak":           {func(i int) int { return i / 5 }, false},
		"leak under sawtooth": {func(i int) int { return 10*(i%90) + i/5 }, false},
		"ever higher teeth":   {func(i int) int { return i * (i % 10) }, false},
	} {
		var series []float64
		for i := range 300 {
			series = append(series, float64(c.at(i)))
		}
		_, flat := g.flat(series)
		require.Equal(t, c.flat, flat, name)
	}
}
