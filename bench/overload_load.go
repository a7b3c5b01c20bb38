package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"dynring/test/crowd"
	"dynring/test/harness"
)

const (
	// A reply that takes longer than clientPatience is of no use.
	clientPatience = 10 * time.Second
	// A client pauses after a refusal or a failure, as drivers do.
	clientPause = 250 * time.Millisecond
)

// job is what working clients do: read and write some keys through one port of one node.
type job struct {
	*crowd.Protocol
	address    string
	keys, size int
	reads      float64 // their share
}

func (j job) key(i int) string { return fmt.Sprintf("k%d-%d", j.size, i) }

// create stores every key.
func (j job) create(keys ...string) error {
	c, err := j.Dial(j.address, clientPatience)
	if err != nil {
		return err
	}
	defer c.Close()
	for i := range j.keys {
		keys = append(keys, j.key(i))
	}
	for _, key := range keys {
		if err := c.Create(key, make([]byte, j.size)); err != nil {
			return fmt.Errorf("create %s over %s: %w", key, j.Port, err)
		}
	}
	return nil
}

// tally is what clients got in some time.
type tally struct {
	useful   float64   // requests a second that succeeded
	refusals []float64 // the milliseconds that each took
	failed   int
	failure  error // one of them
}

func (t *tally) add(other tally) {
	t.useful, t.refusals, t.failed = t.useful+other.useful, append(t.refusals, other.refusals...), t.failed+other.failed
	if other.failure != nil {
		t.failure = other.failure
	}
}

// run has clients, each on a new connection, make one request after another. Useful are those
// that end within the duration, which starts once all have connected.
func (j job) run(clients int, duration time.Duration) (total tally) {
	var connecting, running sync.WaitGroup
	var end time.Time
	each, start, value := make([]tally, clients), make(chan struct{}), make([]byte, j.size)
	connecting.Add(clients)
	for i := range each {
		running.Go(func() {
			c, _ := j.Dial(j.address, clientPatience) // If it fails, work tries again, and counts that.
			connecting.Done()
			<-start
			each[i] = j.work(c, value, end)
		})
	}
	connecting.Wait()
	end = time.Now().Add(duration)
	close(start)
	running.Wait()
	for _, t := range each {
		total.add(t)
	}
	total.useful /= duration.Seconds()
	return total
}

func (j job) work(c *crowd.Client, value []byte, end time.Time) (t tally) {
	for began := time.Now(); began.Before(end); began = time.Now() {
		var err error
		if c == nil {
			if c, err = j.Dial(j.address, clientPatience); err == nil {
				continue
			}
		} else if key := j.key(rand.IntN(j.keys)); rand.Float64() < j.reads {
			err = c.Get(key, j.size)
		} else {
			err = c.Put(key, value)
		}
		switch {
		case errors.Is(err, crowd.ErrRefused):
			t.refusals = append(t.refusals, milliseconds(time.Since(began)))
		case err != nil:
			t.failed, t.failure = t.failed+1, err
		case time.Now().Before(end):
			t.useful++
		}
		if err != nil {
			if c != nil && j.Protocol == crowd.CQL && errors.Is(err, crowd.ErrRefused) {
				c.Flush() // as its drivers do
			} else {
				hangUp(c)
				c = nil
			}
			time.Sleep(min(clientPause/2+rand.N(clientPause), time.Until(end)))
		}
	}
	hangUp(c)
	return t
}

func hangUp(c *crowd.Client) {
	if c != nil {
		_ = c.Close()
	}
}

// saturation is the most that a job gets done, and the fewest clients that come near it.
type saturation struct {
	peak    float64
	clients int
}

func (j job) saturate(duration time.Duration, counts ...int) (s saturation) {
	var rates []float64
	for _, clients := range counts {
		rates = append(rates, j.run(clients, duration).useful)
	}
	s.peak = slices.Max(rates)
	s.clients = counts[slices.IndexFunc(rates, func(rate float64) bool { return rate >= .9*s.peak })]
	return s
}

// floodArgument has this program hold a flood until its input ends. One process cannot open
// enough files for the floods of all ports.
const floodArgument = "hold-flood"

func holdFloodIfAsked(args []string) {
	if len(args) == 5 && args[0] == floodArgument {
		if err := holdFlood(args[1:]); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}
}

func holdFlood(args []string) error {
	count, err := strconv.Atoi(args[3])
	if err != nil {
		return err
	}
	if _, err := (crowd.Flood{Port: args[0], Address: args[1], Manner: crowd.Manner(args[2]), Count: count, Redials: floodRedials}).Start(); err != nil {
		return err
	}
	fmt.Println("open")
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// floodProcess holds one flood.
type floodProcess struct {
	*exec.Cmd
	input io.Closer
}

// startFlood returns once each connection has been opened.
func startFlood(f crowd.Flood) (*floodProcess, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := harness.Command(self, floodArgument, f.Port, f.Address, string(f.Manner), strconv.Itoa(f.Count))
	cmd.Stderr, cmd.Env = os.Stderr, append(cmd.Env, "GOMAXPROCS=1") // or its idle threads spin on the nodes' cores
	input, noInput := cmd.StdinPipe()
	output, noOutput := cmd.StdoutPipe()
	if err := errors.Join(noInput, noOutput, cmd.Start()); err != nil {
		return nil, err
	}
	if _, err = bufio.NewReader(output).ReadString('\n'); err != nil {
		return nil, fmt.Errorf("flood the %s port: %w", f.Port, errors.Join(err, cmd.Wait()))
	}
	return &floodProcess{cmd, input}, nil
}

func (p *floodProcess) stop() {
	if p != nil {
		_ = p.input.Close()
		_ = p.Wait() // It has done its part.
	}
}

// floodSeconds returns the CPU time that the floods have taken so far.
func floodSeconds(floods []*floodProcess) (total float64, err error) {
	for _, p := range floods {
		process, gone := procfs.NewProc(p.Process.Pid)
		seconds, unread := cpuSeconds(process)
		total, err = total+seconds, errors.Join(err, gone, unread)
	}
	return total, err
}
