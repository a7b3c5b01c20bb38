// Command ycsb runs one of YCSB's core mixes over CQL, with go-ycsb's generator and its Cassandra
// binding, both unmodified. It takes the yardstick's flags and prints the same line of figures.
// It is a module of its own, so that dynring does not depend on all that go-ycsb does.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/magiconair/properties"
	_ "github.com/pingcap/go-ycsb/pkg/workload" // registers "core"
	"github.com/pingcap/go-ycsb/pkg/ycsb"
	"github.com/prometheus/procfs"
)

var (
	mix      = flag.String("mix", "A", "A, B, C, D or E")
	addrs    = flag.String("addrs", "", "comma-separated HOST:PORT list")
	pids     = flag.String("pids", "", "comma-separated server process ids")
	clients  = flag.Int("clients", 64, "requests in flight")
	keys     = flag.Int("keys", 20000, "records, of ten fields of 100 bytes")
	fill     = flag.Bool("fill", true, "insert every record first")
	warmup   = flag.Duration("warmup", time.Second, "load before measuring")
	duration = flag.Duration("for", 4*time.Second, "measured time")
)

var results = os.Stdout

// mixes are as the YCSB paper defines them.
var mixes = map[string]string{
	"A": "readproportion=0.5 updateproportion=0.5 requestdistribution=zipfian",
	"B": "readproportion=0.95 updateproportion=0.05 requestdistribution=zipfian",
	"C": "readproportion=1 updateproportion=0 requestdistribution=zipfian",
	"D": "readproportion=0.95 updateproportion=0 insertproportion=0.05 requestdistribution=latest",
	"E": "readproportion=0 updateproportion=0 scanproportion=0.95 insertproportion=0.05 requestdistribution=zipfian maxscanlength=100",
}

func main() {
	flag.Parse()
	os.Stdout = os.Stderr // for the generator's remarks
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	if mixes[*mix] == "" {
		return fmt.Errorf("there is no mix %q", *mix)
	}
	settings := fmt.Sprintf("%s recordcount=%d cassandra.cluster=%s cassandra.keyspace=%s", mixes[*mix], *keys, *addrs, keyspace)
	p, err := properties.LoadString(strings.ReplaceAll(settings, " ", "\n"))
	if err != nil {
		return err
	}
	db, err := connect(p)
	if err != nil {
		return err
	}
	workload, err := ycsb.GetWorkloadCreator("core").Create(p)
	if err != nil {
		return err
	}
	if *fill {
		var begun atomic.Int64 // The generator also reads the key after the last.
		if _, failed := drive(workload, db, workload.DoInsert, func() bool { return begun.Add(1) <= int64(*keys)+1 }); failed > 0 {
			return fmt.Errorf("%d inserts failed", failed)
		}
	}
	return measure(workload, db)
}

func measure(workload ycsb.Workload, db ycsb.DB) error {
	drive(workload, db, workload.DoTransaction, during(*warmup))
	before, _ := usage()
	began := time.Now()
	latencies, failed := drive(workload, db, workload.DoTransaction, during(*duration))
	elapsed := time.Since(began)
	after, residentMiB := usage()
	if len(latencies) == 0 {
		return fmt.Errorf("all %d requests failed", failed)
	}
	slices.Sort(latencies)
	count := float64(len(latencies))
	millis := func(quantile float64) float64 { return 1000 * latencies[int(quantile*(count-1))].Seconds() }
	return json.NewEncoder(results).Encode(map[string]float64{
		"ops_s": count / elapsed.Seconds(), "p50_ms": millis(0.5), "p99_ms": millis(0.99), "p999_ms": millis(0.999),
		"errors": float64(failed), "server_cpu_us_op": 1e6 * (after - before) / count, "server_rss_mib": residentMiB,
	})
}

func during(d time.Duration) func() bool {
	end := time.Now().Add(d)
	return func() bool { return time.Now().Before(end) }
}

// drive repeats an operation on every client while more holds, and returns the latency of each that succeeded.
func drive(workload ycsb.Workload, db ycsb.DB, operation func(context.Context, ycsb.DB) error, more func() bool) ([]time.Duration, int64) {
	var failed atomic.Int64
	var running sync.WaitGroup
	latencies := make([][]time.Duration, *clients)
	for i := range latencies {
		running.Go(func() {
			ctx := db.InitThread(workload.InitThread(context.Background(), i, *clients), i, *clients)
			for more() {
				began := time.Now()
				if err := operation(ctx, db); err == nil {
					latencies[i] = append(latencies[i], time.Since(began))
				} else if failed.Add(1) == 1 {
					log.Print("first error: ", err)
				}
			}
		})
	}
	running.Wait()
	return slices.Concat(latencies...), failed.Load()
}

func usage() (cpuSeconds, residentMiB float64) {
	for field := range strings.FieldsSeq(strings.ReplaceAll(*pids, ",", " ")) {
		pid, _ := strconv.Atoi(field) // There is no process 0.
		process, err := procfs.NewProc(pid)
		if err != nil {
			log.Fatal(err)
		}
		stat, err := process.Stat()
		if err != nil {
			log.Fatal(err)
		}
		cpuSeconds, residentMiB = cpuSeconds+stat.CPUTime(), residentMiB+float64(stat.ResidentMemory())/(1<<20)
	}
	return cpuSeconds, residentMiB
}
