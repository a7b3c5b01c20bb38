// Package datafile reads and writes CSV and JSON Lines files, whatever their records mean.
// Readers take files as editors and spreadsheets save them, and name a bad record by its line.
package datafile

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Format is a kind of file.
type Format int

// The formats that a file's name can announce.
const (
	Unknown Format = iota
	CSV
	JSONLines
)

// FormatOf goes by the extension.
func FormatOf(path string) Format {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".csv":
		return CSV
	case ".jsonl", ".ndjson":
		return JSONLines
	}
	return Unknown
}

// Text gives the UTF-8 of a file, honouring and dropping a byte order mark.
func Text(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

// AtLine says where in a file an error lies.
func AtLine(line int, err error) error { return fmt.Errorf("line %d: %w", line, err) }

var errNotUTF8 = errors.New("the text is not UTF-8; save the file as UTF-8, or give the bytes in base64")
