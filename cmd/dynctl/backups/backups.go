// Package backups moves a whole cluster into a folder and back, a few pages at a time.
package backups

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"dynring/backup/archive"
	"dynring/cmd/dynctl/bulk"
	"dynring/record"
)

// Options are the choices of one run.
type Options struct {
	RetryFor time.Duration // how long one request may keep failing
	Progress bulk.Progress
}

// Summary describes a finished backup.
type Summary struct {
	Cluster string    `json:"cluster_id"`
	Began   time.Time `json:"began"`
	Ended   time.Time `json:"ended"`
	Buckets int       `json:"buckets"`
	Tables  int       `json:"tables"`
	Znodes  int       `json:"znodes"`
	Records int64     `json:"records"`
	Bytes   int64     `json:"bytes"` // in the records, before compression
	// Dropped names what was dropped or truncated while the backup ran.
	Dropped []string `json:"dropped,omitempty"`
}

func summarize(c *archive.Contents) Summary {
	s := Summary{Cluster: c.Plan.Cluster.String(), Began: c.Plan.Began.Wall(), Ended: c.Schema.Ended.Wall(), Znodes: c.Znodes}
	s.Records, s.Bytes = c.Size()
	for _, space := range c.Plan.Spaces {
		if space.Name.Kind() == record.KindBucket {
			s.Buckets++
		}
	}
	for _, space := range c.Schema.Spaces {
		if space.Name.Kind() == record.KindTable && !space.First { // which is the cluster's own
			s.Tables++
		}
	}
	for _, part := range c.Parts {
		if _, kept := c.Schema.Family(part); !kept && !part.First {
			s.Dropped = append(s.Dropped, archive.Describe(part.Name))
		}
	}
	s.Dropped = slices.Compact(s.Dropped)
	return s
}

// Verify reads a backup to its end. It needs no cluster.
func Verify(ctx context.Context, dir string, progress bulk.Progress) (Summary, error) {
	contents, err := read(ctx, dir, "verifying", progress, func(archive.Piece) error { return nil })
	if err != nil {
		return Summary{}, fmt.Errorf("%s: %w", dir, err)
	}
	return summarize(contents), nil
}

func read(ctx context.Context, dir, stage string, progress bulk.Progress, use func(archive.Piece) error) (*archive.Contents, error) {
	r, err := archive.Open(os.DirFS(dir))
	if err != nil {
		return nil, err
	}
	progress.Begin(stage+", MiB", int(r.Size()>>20))
	shown := 0
	return r.Read(func(p archive.Piece, passed int64) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		progress.Add(int(passed>>20) - shown)
		shown = int(passed >> 20)
		return use(p)
	})
}
