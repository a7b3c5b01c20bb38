package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/prometheus/procfs"

	"dynring/client"
	"dynring/test/harness"
)

// transfer is one run of dynctl backup or restore.
type transfer struct {
	Records          int `json:"records"`
	seconds, peakMiB float64
}

func (t transfer) rate() float64 { return float64(t.Records) / t.seconds }

// backup times whole runs of dynctl: with its start, the syncs, and a restore's verifying.
func (b *bench) backup() (err error) {
	dir, err := os.MkdirTemp("", "dynring-backup")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	var puts figures
	err = b.withCluster(harness.Options{}, func(c *harness.Cluster) error {
		puts, err = b.load("http", c.Nodes, "-reads", "0")
		return err
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(b.out, "single PUTs: %.0f/s\n", puts.OpsPerSecond)

	sizes := [2]int{b.repairKeys, 4 * b.repairKeys}
	folder := func(i int) string { return filepath.Join(dir, strconv.Itoa(i)) }
	var backups, restores [len(sizes)]transfer
	err = b.withClient(harness.Options{}, func(l loaded) (err error) {
		for i, filled := 0, 0; i < len(sizes) && err == nil; i, filled = i+1, sizes[i] {
			if err = errors.Join(l.putRandom(filled, sizes[i]), l.AwaitSettled()); err == nil {
				backups[i], err = b.transfer(l.Cluster, "backup", folder(i), sizes[i])
			}
		}
		return err
	})
	for i := 0; i < len(sizes) && err == nil; i++ {
		err = b.withCluster(harness.Options{}, func(c *harness.Cluster) (err error) {
			restores[i], err = b.transfer(c, "restore", folder(i), sizes[i])
			return err
		})
	}
	if err != nil {
		return err
	}
	fmt.Fprintln(b.out)
	b.atLeast("backup / single PUTs", backups[1].rate()/puts.OpsPerSecond, 5)
	b.atLeast("restore / single PUTs", restores[1].rate()/puts.OpsPerSecond, 5)
	b.atMost("backup's memory at four times the keys / before", backups[1].peakMiB/backups[0].peakMiB, 1.5)
	b.atMost("restore's memory at four times the keys / before", restores[1].peakMiB/restores[0].peakMiB, 1.5)
	return nil
}

// putRandom gives each key a value of its own, so that a backup cannot compress them.
func (l loaded) putRandom(from, to int) error {
	const batchSize = 1000
	for ; from < to; from += batchSize {
		ops := make([]client.Op, min(batchSize, to-from))
		for i := range ops {
			ops[i] = client.Op{Kind: client.OpPut, Key: "user" + strconv.Itoa(from+i), Value: make([]byte, valueSize)}
			_, _ = rand.Read(ops[i].Value)
		}
		if _, err := l.client.Batch(context.Background(), loadBucket, ops, client.BatchOptions{}); err != nil {
			return err // a single put that fails shows in the backup's count
		}
	}
	return nil
}

func (b *bench) transfer(c *harness.Cluster, command, folder string, keys int) (t transfer, err error) {
	began := time.Now()
	process, err := harness.StartProcess(c.Nodes[0].CtlCommand(command, folder, "--json"), folder+"-"+command+".log")
	if err != nil {
		return t, err
	}
	// The peak that wait reports would include this process's, from before the exec.
	for ; process.Running(); time.Sleep(10 * time.Millisecond) {
		if p, err := procfs.NewProc(process.PID()); err == nil {
			status, _ := p.NewStatus()
			t.peakMiB = max(t.peakMiB, float64(status.VmHWM)/mebibyte)
		}
	}
	t.seconds = time.Since(began).Seconds()
	if json.Unmarshal([]byte(process.Log()), &t) != nil || t.Records != keys {
		return t, fmt.Errorf("%s of %d keys: %s", command, keys, process.Log())
	}
	fmt.Fprintf(b.out, "%s of %d keys: %.1f s, %.0f/s, dynctl's peak memory %.0f MiB\n", command, keys, t.seconds, t.rate(), t.peakMiB)
	return t, nil
}
