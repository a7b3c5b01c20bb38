package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"slices"

	"dynring/codec"
	"dynring/storage/disk"
)

// Chapters take turns in two files, each written over from its start, so that a sync has
// no new blocks to record. A commit is
//
//	CRC-32C of the rest (4) | length of the rest (4) | chapter (8) | salt (8) | count | { key | value }
//
// with a length before key and value, and no value for a delete. A chapter ends at the first
// commit that is torn or has another number or salt. The salt is drawn for each chapter, so that
// no stored value, left over further on in the file, can pass for a commit.
//
// A note, the bookmark, has the format version (1) and the last chapter that the table holds (8).
// That one is never replayed: the next but one may have torn it.
const (
	journalVersion = 1
	bookmarkNote   = "journal-bookmark"
	commitHeadSize = 8
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func readBookmark(table Disk) (uint64, error) {
	note, err := table.ReadNote(bookmarkNote)
	if err != nil || note == nil {
		return 0, err
	}
	r := codec.NewReader(note)
	if version := r.Byte(); version != journalVersion {
		return 0, fmt.Errorf("the journal has format version %d, and this dynd reads only version %d", version, journalVersion)
	}
	return r.Uint64(), r.Finish()
}

func writeBookmark(table Disk, chapter uint64) error {
	return table.WriteNote(bookmarkNote, binary.BigEndian.AppendUint64([]byte{journalVersion}, chapter))
}

type journalFiles struct {
	files         [2]disk.File
	chapter, salt uint64
	size          int64 // of the open chapter
	buffer        []byte
}

// openJournalFiles replays, in order, the commits of the chapters after done.
func openJournalFiles(folder disk.FS, done uint64, replay func(chapter uint64, entries []Entry)) (_ *journalFiles, err error) {
	f := &journalFiles{}
	defer func() {
		if err != nil {
			err = errors.Join(err, f.close())
		}
	}()
	names, err := folder.List()
	if err != nil {
		return nil, err
	}
	for i, name := range []string{"even", "odd"} {
		open := folder.Create
		if slices.Contains(names, name) {
			open = folder.Open
		}
		if f.files[i], err = open(name); err != nil {
			f.files[i] = nil
			return nil, err
		}
	}
	for chapter := done + 1; chapter <= done+2; chapter++ {
		if err := replayChapter(f.files[chapter%2], chapter, replay); err != nil {
			return nil, err
		}
	}
	return f, folder.Sync()
}

func replayChapter(file disk.File, chapter uint64, replay func(uint64, []Entry)) error {
	size, err := file.Size()
	if err != nil {
		return err
	}
	rest := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(file, 0, size), rest); err != nil {
		return err
	}
	var salt uint64
	for first := true; len(rest) >= commitHeadSize; first = false {
		end := commitHeadSize + int(binary.BigEndian.Uint32(rest[4:]))
		if end > len(rest) || crc32.Checksum(rest[4:end], castagnoli) != binary.BigEndian.Uint32(rest) {
			break
		}
		r := codec.NewReader(rest[commitHeadSize:end])
		number, itsSalt := r.Uint64(), r.Uint64()
		entries := make([]Entry, r.Count(2))
		for i := range entries {
			entries[i] = Entry{r.Bytes(), r.Bytes()}
		}
		if r.Finish() != nil || number != chapter || !first && itsSalt != salt {
			break
		}
		replay(chapter, entries)
		salt, rest = itsSalt, rest[end:]
	}
	return nil
}

func (f *journalFiles) begin(chapter uint64) {
	f.chapter, f.salt, f.size = chapter, rand.Uint64(), 0
	file := f.files[chapter%2]
	if size, err := file.Size(); err == nil && size > 2*chapterSize {
		_ = file.Truncate(chapterSize) // it only takes space
	}
}

// append returns once the entries are durable. After an error, the next commit takes their place.
func (f *journalFiles) append(entries []Entry) error {
	b := slices.Grow(f.buffer[:0], commitHeadSize)[:commitHeadSize] // filled in below
	b = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, f.chapter), f.salt)
	b = binary.AppendUvarint(b, uint64(len(entries)))
	for _, e := range entries {
		b = codec.AppendBytes(codec.AppendBytes(b, e.Key), e.Value)
	}
	binary.BigEndian.PutUint32(b[4:], uint32(len(b)-commitHeadSize))
	binary.BigEndian.PutUint32(b, crc32.Checksum(b[4:], castagnoli))
	if cap(b) <= 2*directSize {
		f.buffer = b
	}
	file := f.files[f.chapter%2]
	if _, err := file.WriteAt(b, f.size); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	f.size += int64(len(b))
	return nil
}

func (f *journalFiles) close() (err error) {
	for _, file := range f.files {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	return err
}
