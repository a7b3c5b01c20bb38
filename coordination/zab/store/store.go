// Package store keeps ZAB's log and its latest snapshot in a folder.
//
// A file gets its name only once it is valid and synced, and the log grows by one checksummed
// frame per sync. So a crash can tear nothing but the last frame, which was never
// acknowledged; anything else that is wrong is damage, and is refused.
package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"

	"dynring/coordination/zab/protocol"
	"dynring/storage/disk"
)

// ErrDamaged means that the folder may have lost something that this node had acknowledged.
// Such a node must lose its vote before it starts with an empty one.
var ErrDamaged = errors.New("the coordination data is damaged")

const (
	version    = 1
	magicBytes = 8 // six letters and the version
	tempSuffix = ".tmp"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Options size the log's files.
type Options struct {
	// SegmentBytes is where the next segment begins. Space comes back a segment at a time.
	SegmentBytes int64
	// AheadBytes of zeros are written beyond a small frame, so that the syncs that follow
	// change no metadata. Blocks that are merely allocated do not spare that.
	AheadBytes int64
}

// DefaultOptions returns those of a real node.
func DefaultOptions() Options { return Options{SegmentBytes: 16 << 20, AheadBytes: 256 << 10} }

// Store is an open folder.
type Store struct {
	Log       *Log
	Snapshots *Snapshots
}

// Open reads and verifies the folder, and cuts off a torn tail. It needs no free space.
func Open(fs disk.FS, o Options) (Store, protocol.Stored, error) {
	names, err := fs.List()
	if err != nil {
		return Store{}, protocol.Stored{}, err
	}
	snapshots, err := openSnapshots(fs)
	if err != nil {
		return Store{}, protocol.Stored{}, err
	}
	log, stored, err := openLog(fs, o, names, snapshots.latest)
	if err != nil {
		return Store{}, protocol.Stored{}, err
	}
	for _, name := range names {
		if strings.HasSuffix(name, tempSuffix) {
			_ = fs.Remove(name) // one that stays only takes space
		}
	}
	return Store{Log: log, Snapshots: snapshots}, stored, nil
}

func damaged(name, how string) error { return fmt.Errorf("%w (%s %s)", ErrDamaged, name, how) }

func appendMagic(b []byte, letters string) []byte {
	return binary.LittleEndian.AppendUint16(append(b, letters...), version)
}

func checkMagic(name string, b []byte, letters string) error {
	if len(b) < magicBytes || string(b[:len(letters)]) != letters {
		return damaged(name, "has no header")
	}
	if v := binary.LittleEndian.Uint16(b[len(letters):]); v != version {
		return fmt.Errorf("%s has format version %d, and this program reads only version %d; run the release that wrote it", name, v, version)
	}
	return nil
}
