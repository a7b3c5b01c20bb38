package main

import (
	"fmt"
	"slices"
	"strconv"
	"text/tabwriter"
)

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// summarize takes the median of each figure, but adds up the errors: a median could hide them.
func summarize(runs []figures) figures {
	of := func(pick func(figures) float64) float64 {
		var values []float64
		for _, run := range runs {
			values = append(values, pick(run))
		}
		return median(values)
	}
	summary := figures{
		OpsPerSecond: of(func(f figures) float64 { return f.OpsPerSecond }),
		P50:          of(func(f figures) float64 { return f.P50 }),
		P99:          of(func(f figures) float64 { return f.P99 }),
		P999:         of(func(f figures) float64 { return f.P999 }),
		CPUPerOp:     of(func(f figures) float64 { return f.CPUPerOp }),
		ResidentMiB:  of(func(f figures) float64 { return f.ResidentMiB }),
	}
	for _, run := range runs {
		summary.Errors += run.Errors
	}
	return summary
}

// interleave runs the contenders in turn, round after round, so that the machine's moods touch all
// alike. It returns their summaries, by contender and mix.
func (b *bench) interleave(contenders []contender, mixes []mix, flags ...string) (map[string]map[mix]figures, error) {
	runs := map[string][]figures{}
	summaries := map[string]map[mix]figures{}
	for round := range b.rounds {
		for _, c := range contenders {
			all, err := c.run(mixes, flags...)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			summaries[c.name] = map[mix]figures{}
			for i, m := range mixes {
				label := c.name + ", " + m.name
				runs[label] = append(runs[label], all[i])
				summaries[c.name][m] = summarize(runs[label])
				progress("round %d of %d: %s: %.0f/s, p99.9 %.1f ms", round+1, b.rounds, label, all[i].OpsPerSecond, all[i].P999)
			}
		}
	}
	return summaries, nil
}

// compare prints what interleave returns.
func (b *bench) compare(contenders []contender, mixes []mix, flags ...string) (map[string]map[mix]figures, error) {
	summaries, err := b.interleave(contenders, mixes, flags...)
	if err != nil {
		return nil, err
	}
	table := tabwriter.NewWriter(b.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\trequests/s\tp50 ms\tp99 ms\tp99.9 ms\tserver CPU µs each\terrors")
	for _, c := range contenders {
		for _, m := range mixes {
			f := summaries[c.name][m]
			fmt.Fprintf(table, "%s, %s\t%.0f\t%.1f\t%.1f\t%.1f\t%.0f\t%.0f\n", c.name, m.name, f.OpsPerSecond, f.P50, f.P99, f.P999, f.CPUPerOp, f.Errors)
		}
	}
	fmt.Fprintln(table)
	return summaries, table.Flush()
}

func (b *bench) atLeast(what string, value, target float64) {
	b.verdict(what, value, "at least", target, value >= target)
}

func (b *bench) atMost(what string, value, target float64) {
	b.verdict(what, value, "at most", target, value <= target)
}

func (b *bench) verdict(what string, value float64, relation string, target float64, met bool) {
	word := "MISSED"
	if met {
		word = "met"
	}
	fmt.Fprintf(b.out, "%-46s %8.2f   %-14s %s\n", what, value, relation+" "+strconv.FormatFloat(target, 'f', -1, 64), word)
}
