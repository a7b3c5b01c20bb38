// Package textfile reads text files as editors save them.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the most that Read and Value take.
const MaxSize = 1 << 20

// Decode gives the UTF-8 of a file, honouring and dropping a byte order mark.
func Decode(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

// Read returns the text of a small file. Its errors start with the path.
func Read(path string) (text []byte, err error) {
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(Decode(file), MaxSize+1))
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%s: %w", path, failed.Err)
	}
	if len(text) > MaxSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB; is it the right file?", path)
	}
	return text, err
}

// Value returns a small file's text without the space around it. It must hold some.
func Value(path string) (string, error) {
	text, err := Read(path)
	value := strings.TrimSpace(string(text))
	if err == nil && value == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	return value, err
}
