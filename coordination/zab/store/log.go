package store

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"dynring/coordination/zab/protocol"
	"dynring/storage/disk"
)

// smallFrameBytes is the size up to which a frame is worth zeros written ahead. The zeros double
// what the disk must write, and a large frame gains little by them.
const smallFrameBytes = 64 << 10

// Log appends batches to numbered segments. Trim may run beside Append.
type Log struct {
	fs      disk.FS
	options Options

	file   disk.File // the last segment; nil if there is none
	number uint64
	salt   uint32
	end    int64 // of its frames
	size   int64 // with the zeros
	buf    []byte

	mu       sync.Mutex // guards segments
	segments []segment
	trimming sync.Mutex
}

type segment struct {
	number uint64
	after  protocol.Zxid // where its first batch goes on
}

func openLog(fs disk.FS, o Options, names []string, snapshot protocol.Snapshot) (*Log, protocol.Stored, error) {
	l := &Log{fs: fs, options: o}
	for _, name := range names {
		if number, ok := segmentNumber(name); ok {
			l.segments = append(l.segments, segment{number: number})
		}
	}
	stored, err := l.load(snapshot)
	if err != nil {
		return nil, protocol.Stored{}, errors.Join(err, l.Close())
	}
	return l, stored, nil
}

func (l *Log) load(snapshot protocol.Snapshot) (protocol.Stored, error) {
	var r replay
	for i, s := range l.segments {
		if i > 0 && s.number != l.number+1 {
			return protocol.Stored{}, damaged(segmentName(l.number+1), "is missing")
		}
		c, err := l.read(s.number, i == len(l.segments)-1)
		if err != nil {
			return protocol.Stored{}, err
		}
		l.segments[i].after = c.batches[0].After
		for _, b := range c.batches {
			r.add(b)
		}
	}
	stored, err := r.onto(snapshot)
	if err != nil || l.file == nil {
		return stored, err
	}
	// What a killed process wrote may be readable and yet not on disk.
	return stored, errors.Join(l.file.Truncate(l.end), l.file.Sync(), l.fs.Sync())
}

// read parses a segment, and makes it the one to append to.
func (l *Log) read(number uint64, last bool) (contents, error) {
	if err := l.Close(); err != nil {
		return contents{}, err
	}
	file, err := l.fs.Open(segmentName(number))
	if err != nil {
		return contents{}, err
	}
	l.file, l.number = file, number
	size, err := file.Size()
	if err != nil {
		return contents{}, err
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(file, 0, size), data); err != nil {
		return contents{}, err
	}
	c, err := parseSegment(segmentName(number), data, last)
	l.salt, l.end, l.size = c.salt, c.end, c.end
	return c, err
}

// Append writes and syncs a batch. After an error, the same batch must be tried again: that
// overwrites whatever the failure left.
func (l *Log) Append(b protocol.Batch) error {
	if l.file == nil || l.end >= l.options.SegmentBytes {
		return l.startSegment(b)
	}
	l.buf = appendFrame(l.buf[:0], b, l.salt, l.end)
	end := l.end + int64(len(l.buf))
	if end > l.size && len(l.buf) < smallFrameBytes {
		l.buf = append(l.buf, make([]byte, l.options.AheadBytes)...)
	}
	if err := writeSynced(l.file, l.buf, l.end); err != nil {
		return err
	}
	l.end, l.size = end, max(l.size, l.end+int64(len(l.buf)))
	return nil
}

func writeSynced(file disk.File, data []byte, offset int64) error {
	if _, err := file.WriteAt(data, offset); err != nil {
		return err
	}
	return file.Sync()
}

func (l *Log) startSegment(b protocol.Batch) error {
	header := append(appendMagic(nil, logMagic), 0, 0, 0, 0)
	_, _ = rand.Read(header[magicBytes:]) // never fails
	salt := binary.LittleEndian.Uint32(header[magicBytes:])
	data := appendFrame(header, b, salt, segmentHeader)

	name := segmentName(l.number + 1)
	file, err := l.fs.Create(name + tempSuffix)
	if err != nil {
		return err
	}
	err = writeSynced(file, data, 0)
	if err == nil {
		err = l.fs.Rename(name+tempSuffix, name)
	}
	if err == nil {
		err = l.fs.Sync()
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	_ = l.Close() // all of it was synced
	l.file, l.number, l.salt = file, l.number+1, salt
	l.end, l.size = int64(len(data)), int64(len(data))

	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments = append(l.segments, segment{l.number, b.After})
	return nil
}

// Trim removes the segments that a stored snapshot has made needless.
func (l *Log) Trim(snapshot protocol.Zxid) error {
	l.trimming.Lock()
	defer l.trimming.Unlock()
	for {
		l.mu.Lock()
		segments := l.segments
		l.mu.Unlock()
		if len(segments) < 2 || segments[1].after > snapshot {
			return nil
		}
		if err := l.fs.Remove(segmentName(segments[0].number)); err != nil {
			return err
		}
		l.mu.Lock()
		l.segments = l.segments[1:]
		l.mu.Unlock()
		// One at a time, so that a crash leaves no hole.
		if err := l.fs.Sync(); err != nil {
			return err
		}
	}
}

// Close closes the last segment.
func (l *Log) Close() error {
	file := l.file
	if l.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
