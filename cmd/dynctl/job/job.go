// Package job runs a command that must not outlive a deadline which keeps moving.
//
// The command leads a process group of its own, so that its children end with it. A second
// process, the watchdog, kills that group if this one dies or is stopped.
package job

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

// ErrEnded says that the command was ended by Abort or by the deadline.
var ErrEnded = errors.New("the command was ended")

// pollInterval is for the two things that send no signal: a process group becoming empty,
// and a running job being brought to the foreground.
const pollInterval = 20 * time.Millisecond

// Job is a command and its limits. The command shares this process's standard files.
type Job struct {
	Command  *exec.Cmd
	Watchdog *exec.Cmd // a program that calls Watchdog

	Expires  time.Time        // the group must be gone by then, unless a later time has come
	Extended <-chan time.Time // the later times
	Margin   time.Duration    // how long before that it is killed
	Abort    <-chan struct{}  // closed to end the group now
	Grace    time.Duration    // from SIGTERM to SIGKILL, if the deadline leaves that long
	Warnings io.Writer
}

// Run returns the command's exit status, as a shell would give it, once its group has ended.
// Meanwhile it passes signals on, and lends the command the terminal if that asks for it.
func (j Job) Run() (status int, err error) {
	dog, err := startWatchdog(j.Watchdog)
	if err != nil {
		return 0, fmt.Errorf("start the watchdog: %w", err)
	}
	defer dog.dismiss()

	signals := make(chan os.Signal, 8)
	defer signal.Stop(signals)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP} {
		if !signal.Ignored(s) { // as under nohup, which the command must inherit
			signal.Notify(signals, s)
		}
	}

	runtime.LockOSThread() // To Linux, the command's parent is this thread.
	defer runtime.UnlockOSThread()
	j.Command.Stdin, j.Command.Stdout, j.Command.Stderr = os.Stdin, os.Stdout, os.Stderr
	j.Command.SysProcAttr = ownGroup()
	if err := j.Command.Start(); err != nil {
		return 0, err
	}
	r := running{Job: j, group: group(j.Command.Process.Pid), dog: dog}
	r.extend(j.Expires)
	// Stopped for touching a terminal that it has lent out, this process could not renew.
	signal.Ignore(syscall.SIGTTOU, syscall.SIGTTIN)
	defer r.terminal.takeBack(r.group)
	return r.supervise(signals)
}

// group is a process group's id.
type group int

// signal reports whether the group still has a process.
func (g group) signal(s syscall.Signal) bool {
	return !errors.Is(syscall.Kill(-int(g), s), syscall.ESRCH)
}

// endsBy waits for the group to be empty, and reports whether it is.
func (g group) endsBy(deadline time.Time) bool {
	for ; g.signal(0); time.Sleep(min(pollInterval, time.Until(deadline))) {
		if !time.Now().Before(deadline) {
			return false
		}
	}
	return true
}

// changes delivers each stop of the group's leader, and last its end.
func (g group) changes() <-chan syscall.WaitStatus {
	changes := make(chan syscall.WaitStatus)
	go func() {
		for {
			var status syscall.WaitStatus
			if _, err := syscall.Wait4(int(g), &status, syscall.WUNTRACED, nil); errors.Is(err, syscall.EINTR) {
				continue
			}
			if changes <- status; !status.Stopped() {
				return
			}
		}
	}()
	return changes
}

type running struct {
	Job
	group    group
	dog      watchdog
	terminal terminal
	deadline time.Time // for SIGKILL
	ending   bool      // SIGTERM has been sent, and the deadline moves no more
	aborted  bool
}

func (r *running) supervise(signals <-chan os.Signal) (int, error) {
	changes := r.group.changes()
	var wantsTerminal <-chan time.Time
	for {
		select {
		case s := <-signals:
			r.pass(s.(syscall.Signal))
		case expires := <-r.Extended:
			r.extend(expires)
		case <-r.Abort:
			r.aborted, r.Abort = true, nil
			r.terminate()
		case <-time.After(max(time.Until(r.deadline), time.Millisecond)):
			r.group.signal(syscall.SIGKILL)
		case <-wantsTerminal:
			if wantsTerminal = time.After(10 * pollInterval); r.terminal.lend(r.group) {
				wantsTerminal = nil
				r.group.signal(syscall.SIGCONT)
			}
		case status := <-changes:
			switch {
			case !status.Stopped():
				return r.finish(status)
			case status.StopSignal() == syscall.SIGTSTP:
				r.pass(syscall.SIGTSTP)
			case status.StopSignal() != syscall.SIGSTOP:
				wantsTerminal = time.After(0)
			}
		}
	}
}

func (r *running) extend(expires time.Time) {
	r.deadline = expires.Add(-r.Margin)
	r.dog.guard(r.group, r.deadline)
}

func (r *running) pass(s syscall.Signal) {
	if s == syscall.SIGTSTP {
		fmt.Fprintln(r.Warnings, "dynctl: a command that holds a lock cannot be suspended; end it with Ctrl-C")
	} else {
		r.group.signal(s)
	}
	r.group.signal(syscall.SIGCONT) // A stopped process acts on no other signal.
}

// terminate asks the group to end, and brings the deadline forward to the end of the grace.
func (r *running) terminate() {
	if r.ending {
		return
	}
	r.ending, r.Extended = true, nil
	r.pass(syscall.SIGTERM)
	if end := time.Now().Add(r.Grace); end.Before(r.deadline) {
		r.deadline = end
	}
}

// finish ends whatever the command has left running, which would go on unguarded.
func (r *running) finish(status syscall.WaitStatus) (int, error) {
	overdue := !time.Now().Before(r.deadline)
	if r.terminate(); !r.group.endsBy(r.deadline) {
		r.group.signal(syscall.SIGKILL)
		// That takes a moment to act. The wait is bounded, since a process that nobody reaps stays in the group.
		r.group.endsBy(time.Now().Add(min(r.Margin, r.Grace)))
	}
	switch {
	case r.aborted || overdue:
		return 0, ErrEnded
	case status.Signaled():
		return 128 + int(status.Signal()), nil
	}
	return status.ExitStatus(), nil
}
