package store

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"dynring/coordination/zab/protocol"
	"dynring/storage/disk"
	"dynring/topology"
)

// A snapshot, on disk and between nodes, in little-endian:
//
//	"ZABSNP" version:2 zxid:8 count:1 voter:8*count state crc:4
//
// The CRC-32C covers all that stands before it.
const (
	snapshotName   = "snapshot"
	snapshotMagic  = "ZABSNP"
	snapshotHeader = magicBytes + 9
	// crcResidue is the CRC-32C of any bytes that are followed by their own CRC-32C.
	crcResidue = 0x48674bc7
	// syncBytes keeps a snapshot's unsynced part small: a sync of the log may wait for it.
	syncBytes   = 2 << 20
	bufferBytes = 32 << 10
)

// Snapshots keeps the latest snapshot. It is safe for concurrent use.
type Snapshots struct {
	fs     disk.FS
	drafts atomic.Uint64

	mu     sync.Mutex // guards latest, and its file's name
	latest protocol.Snapshot
}

func openSnapshots(folder disk.FS) (*Snapshots, error) {
	s := &Snapshots{fs: folder}
	r, err := s.Open()
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return nil, err
	}
	defer r.Close()
	s.latest = r.Snapshot
	ignore := func([]byte) error { return nil }
	return s, errors.Join(s.Copy(make([]byte, min(r.Bytes, bufferBytes)), ignore), folder.Sync())
}

// Reader is an open snapshot. It stays readable when a later one is stored.
type Reader struct {
	protocol.Snapshot
	file disk.File
}

// Open opens the latest snapshot.
func (s *Snapshots) Open() (*Reader, error) {
	file, err := s.fs.Open(snapshotName)
	if err != nil {
		return nil, err
	}
	snapshot, err := readHeader(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Reader{snapshot, file}, nil
}

func readHeader(file disk.File) (protocol.Snapshot, error) {
	size, err := file.Size()
	if err != nil {
		return protocol.Snapshot{}, err
	}
	b, err := io.ReadAll(io.NewSectionReader(file, 0, min(size, snapshotHeader+8*255)))
	if err != nil {
		return protocol.Snapshot{}, err
	}
	if err := checkMagic(snapshotName, b, snapshotMagic); err != nil {
		return protocol.Snapshot{}, err
	}
	if size < snapshotHeader || size < snapshotHeader+8*int64(b[snapshotHeader-1])+crc32.Size {
		return protocol.Snapshot{}, damaged(snapshotName, "is cut short")
	}
	s := protocol.Snapshot{Zxid: protocol.Zxid(binary.LittleEndian.Uint64(b[magicBytes:])), Bytes: size}
	for i := range int(b[snapshotHeader-1]) {
		s.Voters = append(s.Voters, topology.NodeID(binary.LittleEndian.Uint64(b[snapshotHeader+8*i:])))
	}
	return s, nil
}

// State returns what the application wrote.
func (r *Reader) State() io.Reader {
	start := int64(snapshotHeader + 8*len(r.Voters))
	return io.NewSectionReader(r.file, start, r.Bytes-start-crc32.Size)
}

// Copy hands the latest snapshot's whole file to a function, in chunks that fill buf, and
// checks it on the way. A peer writes the chunks into a Draft.
func (s *Snapshots) Copy(buf []byte, to func(chunk []byte) error) error {
	r, err := s.Open()
	if errors.Is(err, fs.ErrNotExist) {
		return damaged(snapshotName, "is missing")
	} else if err != nil {
		return err
	}
	defer r.Close()
	var crc uint32
	for offset := int64(0); offset < r.Bytes; offset += int64(len(buf)) {
		chunk := buf[:min(int64(len(buf)), r.Bytes-offset)]
		if n, err := r.file.ReadAt(chunk, offset); n < len(chunk) {
			return err
		}
		crc = crc32.Update(crc, castagnoli, chunk)
		if err := to(chunk); err != nil {
			return err
		}
	}
	return checkResidue(crc)
}

func checkResidue(crc uint32) error {
	if crc != crcResidue {
		return damaged(snapshotName, "fails its checksum")
	}
	return nil
}

// Close closes the file.
func (r *Reader) Close() error { return r.file.Close() }

// Write stores a snapshot whose state is what write writes. It calls write once, whatever fails.
func (s *Snapshots) Write(of protocol.Snapshot, write func(io.Writer) error) (protocol.Snapshot, error) {
	d := s.NewDraft()
	defer d.Discard()
	header := binary.LittleEndian.AppendUint64(appendMagic(nil, snapshotMagic), uint64(of.Zxid))
	header = append(append(header, byte(len(of.Voters))), protocol.VotersEntry(0, of.Voters).Data...)
	w := bufio.NewWriterSize(d, bufferBytes)
	_, _ = w.Write(header) // Flush reports the error
	if err := write(w); err != nil {
		return protocol.Snapshot{}, err
	}
	if err := w.Flush(); err != nil {
		return protocol.Snapshot{}, err
	}
	if _, err := d.Write(binary.LittleEndian.AppendUint32(nil, d.crc)); err != nil {
		return protocol.Snapshot{}, err
	}
	return d.Publish()
}

// Draft is a snapshot's file while it is written. Nothing of it shows before Publish.
type Draft struct {
	snapshots    *Snapshots
	name         string
	file         disk.File // made by the first write
	size, synced int64
	crc          uint32
}

// NewDraft returns an empty draft, which the caller must Discard in the end.
func (s *Snapshots) NewDraft() *Draft {
	return &Draft{snapshots: s, name: fmt.Sprintf("%s-%d%s", snapshotName, s.drafts.Add(1), tempSuffix)}
}

func (d *Draft) Write(p []byte) (n int, err error) {
	if d.file == nil {
		if d.file, err = d.snapshots.fs.Create(d.name); err != nil {
			return 0, err
		}
	}
	n, err = d.file.WriteAt(p, d.size)
	d.size, d.crc = d.size+int64(n), crc32.Update(d.crc, castagnoli, p[:n])
	if err == nil && d.size-d.synced >= syncBytes {
		d.synced, err = d.size, d.file.Sync()
	}
	return n, err
}

// Publish checks the draft and makes it the latest snapshot, unless there is a later one.
func (d *Draft) Publish() (protocol.Snapshot, error) {
	if err := checkResidue(d.crc); err != nil {
		return protocol.Snapshot{}, err
	}
	snapshot, err := readHeader(d.file)
	if err != nil {
		return protocol.Snapshot{}, err
	}
	if err := d.file.Sync(); err != nil {
		return protocol.Snapshot{}, err
	}
	s := d.snapshots
	s.mu.Lock()
	defer s.mu.Unlock()
	if snapshot.Zxid >= s.latest.Zxid {
		if err := s.fs.Rename(d.name, snapshotName); err != nil {
			return protocol.Snapshot{}, err
		}
		s.latest = snapshot
	}
	return snapshot, s.fs.Sync()
}

// Discard closes the draft and removes what was not published. If that fails, the next start does it.
func (d *Draft) Discard() {
	if d.file != nil {
		_ = d.file.Close()
		_ = d.snapshots.fs.Remove(d.name)
		d.file = nil
	}
}
