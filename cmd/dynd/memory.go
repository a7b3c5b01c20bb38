package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// limitMemory has the collector keep the process within --memory, less a margin for what
// the runtime does not count. An explicit GOMEMLIMIT wins.
func limitMemory(ctx context.Context, bytes int64) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for tick := time.Tick(time.Second); ; {
		// A full znode tree and many connections can outgrow the limit together. Holding on
		// to it then would only keep the collector running.
		metrics.Read(live)
		debug.SetMemoryLimit(max(bytes-bytes/10, int64(live[0].Value.Uint64()+live[1].Value.Uint64())*3/2+32<<20))
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}
