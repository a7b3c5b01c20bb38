package job

import (
	"os"

	"golang.org/x/sys/unix"
)

// terminal is the controlling terminal. Only its foreground group may read it, and the command
// becomes that only once it has tried to: until then the rest of a pipeline may use it, and
// Ctrl-C also reaches the script that runs dynctl.
type terminal struct{ file *os.File }

// lend fails while this process is in the background itself.
func (t *terminal) lend(to group) bool {
	if t.file == nil {
		t.file, _ = os.Open("/dev/tty") // Without one there is nothing to lend.
	}
	return t.move(ownProcessGroup(), to)
}

func (t *terminal) takeBack(from group) {
	if t.move(from, ownProcessGroup()); t.file != nil {
		_ = t.file.Close()
	}
}

func (t *terminal) move(from, to group) bool {
	if t.file == nil {
		return false
	}
	fd := int(t.file.Fd())
	foreground, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	return err == nil && group(foreground) == from && unix.IoctlSetPointerInt(fd, unix.TIOCSPGRP, int(to)) == nil
}

func ownProcessGroup() group { return group(unix.Getpgrp()) }
