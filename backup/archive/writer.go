package archive

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// DefaultFileSize is the size from which a data file takes no more pieces.
const DefaultFileSize = 256 << 20

const draftName = manifestName + ".new"

// ownName matches what an unfinished backup, or the empty file system under it, may hold.
var ownName = regexp.MustCompile(`^(data-\d{6,}|manifest\.new|lost\+found)$`)

// Writer adds to the backup in a folder. It is for one goroutine at a time.
type Writer struct {
	Contents
	FileSize int64

	folder   *os.File // locked
	file     *os.File // the last data file, if there is one
	manifest manifest // of all that is written
	trimmed  bool
	buf      []byte
	failure  error // after which the file may end in half a piece
}

// Create makes a folder for a backup, or takes up the unfinished one in it. Until Begin, Plan is
// nil if there is nothing to go on from.
func Create(ctx context.Context, dir string) (_ *Writer, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	w := &Writer{FileSize: DefaultFileSize}
	if w.folder, err = os.Open(dir); err != nil {
		return nil, err
	}
	if err = w.claim(); err == nil {
		err = w.resume(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (w *Writer) path(name string) string { return filepath.Join(w.folder.Name(), name) }

func (w *Writer) claim() error {
	// A file system that has no locks is still a place for a backup.
	if err := syscall.Flock(int(w.folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return errors.New("another dynctl is writing a backup there; wait for it, or name another folder")
	}
	if _, err := os.Stat(w.path(manifestName)); err == nil {
		return errors.New("the folder holds a finished backup already; name a new one, or check this one with --verify")
	}
	names, err := w.folder.Readdirnames(0)
	for _, name := range names {
		if !ownName.MatchString(name) {
			return fmt.Errorf("the folder holds other things, such as %q; name a new or an empty one", name)
		}
	}
	return err
}

// resume keeps all pieces up to the first that is missing or bad.
func (w *Writer) resume(ctx context.Context) error {
	folder := os.DirFS(w.folder.Name())
	for i := 0; ; i++ {
		size, sum, err := w.readData(folder, i, w.manifest.Sum, func(Piece, int64) error { return ctx.Err() })
		_, damaged := errors.AsType[*damage](err)
		if err != nil && !damaged && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if size > 0 {
			w.manifest = manifest{append(w.manifest.Sizes, size), sum}
		}
		if err != nil {
			break
		}
	}
	if !w.hasTree { // The tree is of one moment, so it is read in one go.
		w.Contents, w.manifest = Contents{}, manifest{}
	}
	return nil
}

// trim makes the files end where the manifest does. That waits until there is something to
// add: the folder may be a damaged copy of a cluster that is gone, and all that is left of it.
func (w *Writer) trim() error {
	if w.trimmed {
		return nil
	}
	w.trimmed = true
	if err := w.closeFile(); err != nil {
		return err
	}
	entries, err := os.ReadDir(w.folder.Name())
	if err != nil {
		return err
	}
	for _, entry := range entries {
		var number int
		if _, err := fmt.Sscanf(entry.Name(), "data-%d", &number); err == nil && number > len(w.manifest.Sizes) {
			if err := w.removeOwn(entry.Name()); err != nil {
				return err
			}
		}
	}
	last := len(w.manifest.Sizes) - 1
	if last < 0 {
		return nil
	}
	if w.file, err = os.OpenFile(w.path(dataName(last)), os.O_WRONLY|os.O_APPEND, 0); err != nil {
		return err
	}
	return w.file.Truncate(w.manifest.Sizes[last])
}

// removeOwn spares a file that only has the name of ours. A crash may leave ours empty, or zeros.
func (w *Writer) removeOwn(name string) error {
	file, err := os.Open(w.path(name))
	if err != nil {
		return err
	}
	defer file.Close()
	start := make([]byte, len(magic))
	n, _ := io.ReadFull(file, start)
	if !strings.HasPrefix(magic, strings.TrimRight(string(start[:n]), "\x00")) {
		return fmt.Errorf("the folder holds %s, which is no file of a backup; name a new or an empty folder", name)
	}
	return os.Remove(w.path(name))
}

// Begin starts the backup afresh, from an encoded Plan.
func (w *Writer) Begin(plan []byte) error {
	w.Contents, w.manifest, w.trimmed = Contents{}, manifest{}, false
	return w.write(append([]byte{piecePlan}, plan...))
}

// AddZnodes adds a chunk of the tree. An empty one follows the last.
func (w *Writer) AddZnodes(chunk []byte) error { return w.write(append([]byte{pieceZnodes}, chunk...)) }

// AddPage adds the encoded next page of a part.
func (w *Writer) AddPage(part int, page []byte) error {
	return w.write(append(binary.AppendUvarint([]byte{piecePage}, uint64(part)), page...))
}

// AddSchema adds an encoded Schema, after the last page.
func (w *Writer) AddSchema(schema []byte) error {
	return w.write(append([]byte{pieceSchema}, schema...))
}

func (w *Writer) write(piece []byte) error {
	if w.failure != nil {
		return w.failure
	}
	if len(piece) > MaxSize {
		return fmt.Errorf("the cluster sent %d bytes in one piece, and a backup takes %d", len(piece), MaxSize)
	}
	if _, err := w.add(piece); err != nil {
		return fmt.Errorf("the cluster sent what cannot be part of this backup: %w", err)
	}
	w.failure = w.store(piece)
	return w.failure
}

func (w *Writer) store(piece []byte) error {
	if err := w.trim(); err != nil {
		return err
	}
	m := &w.manifest
	if len(m.Sizes) == 0 || m.Sizes[len(m.Sizes)-1] >= w.FileSize {
		if err := w.nextFile(dataName(len(m.Sizes))); err != nil {
			return err
		}
		m.Sizes = append(m.Sizes, headerSize)
	}
	w.buf, m.Sum = frame(w.buf, piece, m.Sum)
	m.Sizes[len(m.Sizes)-1] += int64(len(w.buf))
	_, err := w.file.Write(w.buf)
	return err
}

func (w *Writer) nextFile(name string) (err error) {
	if err := w.closeFile(); err != nil {
		return err
	}
	if w.file, err = os.OpenFile(w.path(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return err
	}
	_, err = w.file.Write(header())
	return err
}

func (w *Writer) closeFile() error {
	file := w.file
	if w.file = nil; file == nil {
		return nil
	}
	return errors.Join(file.Sync(), file.Close())
}

// Finish makes the backup durable, and only then marks it as finished.
func (w *Writer) Finish() error {
	if w.failure != nil || w.Schema == nil {
		return cmp.Or(w.failure, errors.New("the backup is not complete"))
	}
	if err := w.trim(); err != nil {
		return err
	}
	if err := w.nextFile(draftName); err != nil {
		return err
	}
	b, _ := frame(nil, Encode(&w.manifest), 0)
	_, err := w.file.Write(b)
	if err := errors.Join(err, w.closeFile(), w.folder.Sync()); err != nil {
		return err
	}
	return errors.Join(os.Rename(w.path(draftName), w.path(manifestName)), w.folder.Sync())
}

// Close keeps what is written, and lets another Writer have the folder.
func (w *Writer) Close() error { return errors.Join(w.closeFile(), w.folder.Close()) }
