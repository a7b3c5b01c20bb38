// Package wait has the ways in which goroutines wait: for a time, a signal or their turn.
package wait

import (
	"context"
	"time"
)

// For waits for d, and reports whether ctx still lasts.
func For(ctx context.Context, d time.Duration) bool { return ForOr(ctx, d, nil) }

// ForOr is For that wake can cut short.
func ForOr(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-wake:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
