// Command differential sends the same statements to real Cassandra and to dynring, and
// reports where rows, their order, metadata or error codes differ. The statements are those
// of the corpus folder, and random ones on random tables.
//
//	go run ./test/differential [flags] [SCRIPT...]
//
// It starts one node of Cassandra and three of dynring. A round that differs is saved as a
// script. Given scripts, it runs only those.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"dynring/test/harness"
)

var (
	count     = flag.Int("statements", 10000, "how many random statements to send")
	firstSeed = flag.Uint64("seed", 1, "of the first round; each round has a table of its own, and the next seed")
	corpus    = flag.Bool("corpus", true, "run the corpus first")
	oracle    = flag.String("cassandra", "", "`HOST:PORT` of a Cassandra to use, in place of starting one")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "differential:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	dir, err := os.MkdirTemp("", "dynring-differential")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	cassandra := &harness.Cassandra{Addrs: []string{*oracle}}
	if *oracle == "" {
		if cassandra, err = harness.LaunchCassandra(dir, 1, "QUICK=1"); err != nil {
			return err
		}
		defer cassandra.Close()
	}
	dynring, err := harness.NewCluster(dir, harness.Options{Patient: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dynring.Close()) }()
	if err := dynring.Start(); err != nil {
		return err
	}
	if err := errors.Join(dynring.AwaitSettled(), cassandra.AwaitReady()); err != nil {
		return err
	}
	p, err := connect(cassandra.Addrs[0], dynring.Addrs("cql"))
	if err != nil {
		return err
	}
	defer p.close()
	if err := p.runAll(); err != nil {
		return err
	}
	fmt.Printf("%d statements, %d of them errors on both sides; %d rows; %d differences; Cassandra itself failed on %d\n",
		p.statements, p.errors, p.rows, p.differences, p.oracleFailures)
	if p.differences > 0 {
		return errors.New("dynring and Cassandra differ")
	}
	return nil
}

func (p *pair) runAll() error {
	if flag.NArg() > 0 {
		return p.runScripts(flag.Args())
	}
	if *corpus {
		root, err := harness.Root()
		if err != nil {
			return err
		}
		scripts, _ := filepath.Glob(filepath.Join(root, "test", "differential", "corpus", "*.cql")) // the pattern is sound
		if err := p.runScripts(scripts); err != nil {
			return err
		}
	}
	samples, err := p.encodeSamples()
	if err != nil {
		return err
	}
	for seed, end := *firstSeed, p.statements+*count; p.statements < end; seed++ {
		if err := p.runRound(seed, generate(seed, samples)); err != nil {
			return err
		}
	}
	return nil
}

func (p *pair) runScripts(paths []string) error {
	for _, path := range paths {
		steps, err := readScript(path)
		if err != nil {
			return err
		}
		err = p.inKeyspace(func() error {
			for _, s := range steps {
				if _, err := p.compare(fmt.Sprintf("%s:%d", filepath.Base(path), s.line), s); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// runRound stops at the first difference, since later ones may only be its echo.
func (p *pair) runRound(seed uint64, steps []step) error {
	return p.inKeyspace(func() error {
		var history []step // that changed something
		for _, s := range steps {
			verdict, err := p.compare(fmt.Sprintf("seed %d", seed), s)
			switch {
			case err != nil:
				return err
			case verdict == differ:
				path := filepath.Join(os.TempDir(), fmt.Sprintf("dynring-differential-%d.cql", seed))
				fmt.Printf("  script:    %s\n", path)
				return writeScript(path, append(history, s))
			case verdict == parted:
				return nil
			case verdict == bothWrote:
				history = append(history, s)
			}
		}
		return nil
	})
}
