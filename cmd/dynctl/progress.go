package main

import (
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progress draws a bar on stderr if that is a terminal. It is safe for concurrent use.
type progress struct {
	app *app
	mu  sync.Mutex
	bar *progressbar.ProgressBar // nil while there is none to see
}

func (a *app) newProgress() *progress { return &progress{app: a} }

// Begin replaces the bar with one of so many steps, or with a spinner for -1.
func (p *progress) Begin(stage string, steps int) {
	p.End()
	if !isTerminal(p.app.stderr) || steps == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bar = progressbar.NewOptions(steps,
		progressbar.OptionSetWriter(p.app.stderr),
		progressbar.OptionSetDescription(stage),
		progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(30),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), // no goroutine that could draw after End
		progressbar.OptionClearOnFinish(),
	)
}

// Add counts finished steps. Failing to draw is no reason to stop the work.
func (p *progress) Add(steps int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		_ = p.bar.Add(steps)
	}
}

// Warn prints a line, terminal or not.
func (p *progress) Warn(message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	p.app.warn(message)
}

// End removes the bar. Call it before printing the result.
func (p *progress) End() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
