package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Patience bounds every wait. It is long because machines may be busy; only a failing test spends it.
const Patience = 3 * time.Minute

// Command prepares a program that dies with this one and ignores the user's DYNRING_ variables.
func Command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "DYNRING_") })
	cmd.Env = append(cmd.Env, "GORACE=atexit_sleep_ms=0") // a second, by default
	cmd.SysProcAttr = diesWithParent()
	return cmd
}

// A Process is a program running in the background, its output going to a file.
type Process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

// StartProcess starts cmd, adding its output to the file at log.
func StartProcess(cmd *exec.Cmd, log string) (*Process, error) {
	file, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	cmd.Stdout, cmd.Stderr = file, file
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, log: log, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Wait reads the outcome from the process state
		close(p.done)
	}()
	return p, nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the process has been started and has not ended. A frozen one is running.
func (p *Process) Running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Log returns all output so far, that of earlier runs with the same file included.
func (p *Process) Log() string {
	if p == nil {
		return ""
	}
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// Signal sends a signal.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Freeze halts the process with its sockets open, as a long pause would.
func (p *Process) Freeze() error { return p.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (p *Process) Thaw() error { return p.Signal(syscall.SIGCONT) }

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() {
	if p.Running() {
		_ = p.cmd.Process.Kill() // fails only if it has just ended
		<-p.done
	}
}

// Stop sends SIGTERM and waits for exit status 0.
func (p *Process) Stop() error {
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	status, err := p.Wait()
	if err == nil && status != 0 {
		err = fmt.Errorf("%s after SIGTERM", p.cmd.ProcessState)
	}
	return err
}

// Wait returns the exit status, or -1 if a signal ended the process.
func (p *Process) Wait() (int, error) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-time.After(Patience):
		_ = p.Signal(syscall.SIGQUIT) // a Go program logs where it is stuck
		time.Sleep(time.Second)
		return 0, fmt.Errorf("process %d did not end within %s", p.PID(), Patience)
	}
}

// Output is what a finished program left.
type Output struct {
	Stdout, Stderr string
	Status         int
}

// Err is nil if the exit status is 0.
func (o Output) Err() error {
	if o.Status != 0 {
		return fmt.Errorf("exit status %d: %s", o.Status, o.Stderr)
	}
	return nil
}

// Run runs cmd to its end. If it cannot start, the status is -1 and Stderr says why.
func Run(cmd *exec.Cmd) Output {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		return Output{Stderr: err.Error(), Status: -1}
	}
	return Output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

var crash = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: )|http: panic serving`)

// CheckLog returns an error with the first race report or panic in a Go program's output.
func CheckLog(log string) error {
	at := crash.FindStringIndex(log)
	if at == nil {
		return nil
	}
	return errors.New(log[at[0]:min(len(log), at[0]+8<<10)])
}

// Await polls check until it returns nil, and gives its last error after Patience.
func Await(check func() error) error {
	deadline := time.Now().Add(Patience)
	for {
		err := check()
		if err == nil || errors.Is(err, errEnded) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s: %w", Patience, err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// errEnded cuts a wait short.
var errEnded = errors.New("the process is not running")
