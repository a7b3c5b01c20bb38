package disk

import (
	"errors"
	"os"
	"syscall"
)

// Sync skips the file's times, which would cost a journal commit with every write.
func (f osFile) Sync() error {
	for {
		if err := syscall.Fdatasync(int(f.Fd())); !errors.Is(err, syscall.EINTR) {
			return os.NewSyscallError("fdatasync "+f.Name(), err)
		}
	}
}
