package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"dynring/test/harness"
)

// A load is some clients that each repeat a request.
type load struct {
	on    *harness.Cluster
	items int // keys or cells in a request, if more than one; figures are by the item
	// connect stores what the requests need, and returns one for each client. They work until ctx ends.
	connect func(ctx context.Context) ([]func() error, error)
}

// A pair is a load and the one that it is judged by.
type pair struct {
	name         string
	ours, theirs load
	target       target
}

// A target bounds ours over theirs. Zero is no bound.
type target struct{ leastRate, mostCPU float64 }

// An outcome is a measured pair.
type outcome struct {
	pair
	figures [2]figures
	ratio   float64 // of the rates; the median over the rounds
}

// judge measures the pairs that -only lets through, and prints them as a Markdown table.
func (b *bench) judge(ours, theirs string, pairs []pair) ([]outcome, error) {
	fmt.Fprintf(b.out, "| A second | %s | %s | Ratio | Server CPU µs each | Target |\n|---|--:|--:|--:|--:|---|\n", ours, theirs)
	return b.judgeMore(pairs)
}

// judgeMore adds rows to the last table.
func (b *bench) judgeMore(pairs []pair) (outcomes []outcome, failures error) {
	for _, p := range pairs {
		if !b.only.MatchString(p.name) {
			continue
		}
		o, err := b.alternate(p)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", p.name, err))
			continue
		}
		fmt.Fprintln(b.out, o)
		outcomes = append(outcomes, o)
	}
	return outcomes, failures
}

func (o outcome) String() string {
	ours, theirs := o.figures[0], o.figures[1]
	var verdict string
	if least := o.target.leastRate; least > 0 {
		verdict = marked(fmt.Sprint("≥ ", least), o.ratio >= least)
	}
	if most, cpu := o.target.mostCPU, ours.CPUPerOp/theirs.CPUPerOp; most > 0 {
		verdict = marked(fmt.Sprintf("CPU %.2f ≤ %v", cpu, most), cpu <= most)
	}
	if ours.Errors+theirs.Errors > 0 {
		verdict += fmt.Sprintf(" **%.0f and %.0f failed**", ours.Errors, theirs.Errors)
	}
	return fmt.Sprintf("| %s | %s | %s | %.2f | %s, %s | %s |", o.name,
		rounded(ours.OpsPerSecond), rounded(theirs.OpsPerSecond), o.ratio, rounded(ours.CPUPerOp), rounded(theirs.CPUPerOp), verdict)
}

func marked(target string, met bool) string {
	if met {
		return target
	}
	return "**" + target + ", missed**"
}

// rounded keeps three digits.
func rounded(x float64) string {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	return humanize.Commaf(x)
}

// alternate gives the two sides short turns, so that the machine's moods touch both alike.
func (b *bench) alternate(p pair) (outcome, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	sides := [2]load{p.ours, p.theirs}
	var turns [2]func(time.Duration) (figures, error)
	for i, l := range sides {
		requests, err := l.connect(ctx)
		if err != nil {
			return outcome{}, err
		}
		turns[i] = func(length time.Duration) (figures, error) {
			f, err := closedLoop(l.on, len(requests), length, func(client, _ int) error { return requests[client]() })
			items := float64(max(1, l.items))
			f.OpsPerSecond, f.CPUPerOp = f.OpsPerSecond*items, f.CPUPerOp/items
			return f, cmp.Or(err, awaitRest(l.on))
		}
		if _, err := turns[i](b.duration / 4); err != nil {
			return outcome{}, err
		}
	}
	var runs [2][]figures
	var ratios []float64
	for round := range b.rounds {
		for _, side := range [2]int{round % 2, 1 - round%2} {
			f, err := turns[side](b.duration)
			if err != nil {
				return outcome{}, err
			}
			runs[side] = append(runs[side], f)
		}
		ratios = append(ratios, runs[0][round].OpsPerSecond/runs[1][round].OpsPerSecond)
	}
	o := outcome{p, [2]figures{summarize(runs[0]), summarize(runs[1])}, median(ratios)}
	if b.profiles == "" {
		return o, nil
	}
	return o, b.profile(p, turns[0])
}

var notInName = regexp.MustCompile(`\W+`)

// profile takes a turn of its own, since profiling costs time.
func (b *bench) profile(p pair, turn func(time.Duration) (figures, error)) error {
	seconds, nodes := math.Ceil(3*b.duration.Seconds()), p.ours.on.Nodes
	return inParallel(len(nodes)+1, -1, func(i int) error {
		if i == len(nodes) {
			_, err := turn(time.Duration(seconds) * time.Second)
			return err
		}
		reply, err := nodes[i].Request(http.MethodGet, fmt.Sprint("/debug/pprof/profile?seconds=", seconds), "")
		if err != nil {
			return err
		}
		name := notInName.ReplaceAllString(p.name, "-") + "." + nodes[i].Name + ".pprof"
		return os.WriteFile(filepath.Join(b.profiles, name), []byte(reply.Body), 0o600)
	})
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
