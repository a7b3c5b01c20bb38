package bulk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"dynring/client"
)

// folderSource reads the files under a folder. Through os.Root, no link can lead it elsewhere.
type folderSource struct{ *os.Root }

// walk visits every entry but the folders. It is not fs.WalkDir, which takes only names in UTF-8.
func (s folderSource) walk(folder string, visit func(name string) error) error {
	file, err := s.Open(folder)
	if err != nil {
		return err
	}
	entries, err := file.ReadDir(-1)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	for _, entry := range entries {
		if name := path.Join(folder, entry.Name()); entry.IsDir() {
			err = s.walk(name, visit)
		} else {
			err = visit(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// size follows a link that stays within the folder. Its error says why the entry is no file to import.
func (s folderSource) size(name string) (int64, error) {
	info, err := s.Stat(name)
	switch {
	case err != nil:
		return 0, fmt.Errorf("it leads to no file within the folder (%w)", errors.Unwrap(err))
	case !info.Mode().IsRegular():
		return 0, errors.New("it is not a regular file")
	}
	return info.Size(), nil
}

func (s folderSource) check(ctx context.Context, progress Progress) (records, skipped int, err error) {
	var faults Problems
	err = s.walk(".", func(name string) error {
		progress.Add(1)
		size, err := s.size(name)
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			progress.Warn(fmt.Sprintf("skipping %q: %v", name, err))
			skipped++
			return ctx.Err()
		}
		records++
		file, err := s.Open(name)
		if err == nil {
			err = errors.Join(file.Close(), checkSizes(name, size))
		}
		if err != nil {
			faults.Add(fmt.Errorf("%q: %w", name, err))
		}
		return ctx.Err()
	})
	if err != nil {
		faults.Add(err)
	}
	return records, skipped, faults.Err("nothing was imported from " + s.Name())
}

func (s folderSource) read(visit func(record) error) error {
	return s.walk(".", func(name string) error {
		size, notAFile := s.size(name)
		if notAFile != nil {
			return nil // check has said so
		}
		if err := checkSizes(name, size); err != nil {
			return fmt.Errorf("%q changed during the import: %w", name, err)
		}
		data, err := s.ReadFile(name)
		if err != nil {
			return err
		}
		return visit(record{key: name, values: []client.Value{{Data: data}}})
	})
}

func writeFolder(folder string, overwrite bool, fill func(sink) error) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	return fill(func(r record) error {
		if len(r.values) > 1 {
			return errSiblings
		}
		// A key such as a//b would land on the file of another.
		if !filepath.IsLocal(r.key) || path.Clean(r.key) != r.key || r.key == "." {
			return unfitError{errors.New("it is not a plain path within the folder; export to a .jsonl file")}
		}
		err := writeFile(root, r.key, r.values[0].Data, overwrite)
		if err == nil || errors.Is(err, syscall.ENOSPC) {
			return err
		}
		return unfitError{fmt.Errorf("it cannot be a file here (%w); export to a .jsonl file", errors.Unwrap(err))}
	})
}

// writeFile only ever creates, so it neither writes through a link nor lets two keys share a file.
func writeFile(root *os.Root, name string, data []byte, overwrite bool) error {
	if overwrite {
		_ = root.Remove(name) // if that fails, so does creating it
	}
	create := func() (*os.File, error) { return root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666) }
	file, err := create()
	if errors.Is(err, fs.ErrNotExist) {
		if err = root.MkdirAll(path.Dir(name), 0o777); err == nil {
			file, err = create()
		}
	}
	if err != nil {
		return err
	}
	if _, err := file.Write(data); err != nil {
		_ = file.Close()
		return err
	}
	return file.Close()
}
