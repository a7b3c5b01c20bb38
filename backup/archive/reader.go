package archive

import (
	"errors"
	"fmt"
	"io/fs"
)

// Reader reads a finished backup.
type Reader struct {
	folder   fs.FS
	manifest manifest
}

// Open checks that a folder has a manifest, and all the files that it names in their full length.
func Open(folder fs.FS) (*Reader, error) {
	r := &Reader{folder: folder}
	size, _, err := readFile(folder, manifestName, 0, func(file *fileReader, piece []byte) error {
		if err := Decode(piece, &r.manifest); err != nil {
			return file.damaged(err)
		}
		return nil
	})
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, explainNoManifest(folder)
	case err != nil:
		return nil, err
	case r.manifest.Sizes == nil:
		return nil, &damage{manifestName, size, errCutShort}
	}
	for i, want := range r.manifest.Sizes {
		switch info, err := fs.Stat(folder, dataName(i)); {
		case errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("%s is missing; copy the whole folder", dataName(i))
		case err != nil:
			return nil, err
		case info.Size() < want:
			return nil, fmt.Errorf("%s is cut short: it has %d of %d bytes; copy it again", dataName(i), info.Size(), want)
		case info.Size() > want:
			return nil, fmt.Errorf("%s has grown from %d to %d bytes; copy it again, and not as text", dataName(i), want, info.Size())
		}
	}
	return r, nil
}

func explainNoManifest(folder fs.FS) error {
	if _, err := fs.Stat(folder, dataName(0)); err == nil {
		return errors.New("the backup is unfinished, or has lost its file manifest; run dynctl backup on the folder to finish it")
	}
	return errors.New("no backup is there: name the folder that holds manifest and " + dataName(0))
}

// Size returns the bytes in the data files.
func (r *Reader) Size() (bytes int64) {
	for _, size := range r.manifest.Sizes {
		bytes += size
	}
	return bytes
}

// Read checks the whole backup, and hands use each piece that has passed, with how many bytes
// of the files have. Only a nil error says that the backup is whole.
func (r *Reader) Read(use func(p Piece, passed int64) error) (*Contents, error) {
	c := new(Contents)
	var sum uint64
	var passed int64
	for i, want := range r.manifest.Sizes {
		var err error
		if _, sum, err = c.readData(r.folder, i, sum, func(p Piece, offset int64) error { return use(p, passed+offset) }); err != nil {
			return nil, err
		}
		passed += want
	}
	if sum != r.manifest.Sum {
		return nil, errors.New("the manifest belongs to another backup")
	}
	if c.Schema == nil {
		return nil, errors.New("the backup lacks some of what its plan names")
	}
	return c, nil
}

// readData adds the pieces of a data file.
func (c *Contents) readData(folder fs.FS, i int, seed uint64, use func(p Piece, offset int64) error) (size int64, sum uint64, err error) {
	return readFile(folder, dataName(i), seed, func(file *fileReader, b []byte) error {
		piece, err := c.add(b)
		if err != nil {
			return file.damaged(err)
		}
		return use(piece, file.offset)
	})
}
