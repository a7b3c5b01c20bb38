package job

import (
	"encoding/binary"
	"io"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// order tells the watchdog whom to kill and when. The time is the system's monotonic clock,
// which both processes share, so an order that is held up extends nothing.
type order struct{ Group, At int64 }

func monotonic() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // This clock always exists.
	return now.Nano()
}

// Watchdog is the body of the watchdog's process. It kills the group of its last order when
// that falls due, or when the orders end.
func Watchdog(orders io.Reader) {
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT) // sent to every dynctl by name
	var o order
	if binary.Read(orders, binary.BigEndian, &o) != nil || o.Group <= 1 {
		return
	}
	guarded := group(o.Group)
	kill := func() { guarded.signal(syscall.SIGKILL) }
	timer := time.AfterFunc(time.Duration(o.At-monotonic()), kill)
	for binary.Read(orders, binary.BigEndian, &o) == nil {
		timer.Reset(time.Duration(o.At - monotonic()))
	}
	kill()
}

// watchdog is the other end.
type watchdog struct {
	process *exec.Cmd
	orders  io.Writer
}

func startWatchdog(cmd *exec.Cmd) (watchdog, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of what is sent to this process's group
	orders, err := cmd.StdinPipe()
	if err != nil {
		return watchdog{}, err
	}
	return watchdog{cmd, orders}, cmd.Start()
}

func (w watchdog) guard(g group, until time.Time) {
	now := monotonic() // first, so that a pause between the two readings errs early
	// Should the watchdog be gone, this process still keeps the deadline itself.
	_ = binary.Write(w.orders, binary.BigEndian, order{int64(g), now + int64(time.Until(until))})
}

func (w watchdog) dismiss() {
	_ = w.process.Process.Kill()
	_ = w.process.Wait()
}
