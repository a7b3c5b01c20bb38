package sim

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	printedLines = 400
	clockFormat  = "15:04:05.000"
)

// logBook keeps the lines of all nodes, and the faults between them, in order.
type logBook struct {
	level slog.Level

	mu    sync.Mutex
	lines []string
}

func newLogBook() *logBook {
	b := &logBook{}
	if os.Getenv("SIM_LOG") == "debug" {
		b.level = slog.LevelDebug
	}
	return b
}

func (b *logBook) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, string(line))
	return len(line), nil
}

func (b *logBook) note(text string) {
	fmt.Fprintf(b, "time=%s ---- %s\n", time.Now().UTC().Format(clockFormat), text)
}

// logger writes to the book at a level that can be raised, to silence a crashed node.
func (b *logBook) logger(level *slog.LevelVar) *slog.Logger {
	level.Set(b.level)
	return slog.New(slog.NewTextHandler(b, &slog.HandlerOptions{Level: level, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey && a.Value.Kind() == slog.KindTime {
			return slog.String(a.Key, a.Value.Time().UTC().Format(clockFormat))
		}
		return a
	}}))
}

func (b *logBook) print(t *testing.T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	lines := b.lines
	if b.level > slog.LevelDebug {
		lines = lines[max(0, len(lines)-printedLines):]
	}
	_, _ = io.WriteString(t.Output(), strings.Join(lines, ""))
}

// Logs returns all that the nodes have logged.
func (c *Cluster) Logs() string {
	c.log.mu.Lock()
	defer c.log.mu.Unlock()
	return strings.Join(c.log.lines, "")
}

func asJSON(v any) []byte {
	b, _ := json.Marshal(v) // it only goes into a message
	return b
}
