// Package datafile reads and writes CSV and JSON Lines files, whatever their records mean.
// Readers take files as editors and spreadsheets save them, and name a bad record by its line.
package datafile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"dynring/cmd/internal/textfile"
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

// headSize is how far into a file its layout must show.
const headSize = 64 << 10

// linesOf gives a file's text, with the bare carriage returns of a Macintosh file as line feeds.
func linesOf(file io.Reader) io.Reader {
	text := bufio.NewReaderSize(textfile.Decode(file), headSize)
	head, _ := text.Peek(headSize) // the error comes again with the next read
	if end := bytes.IndexAny(head, "\r\n"); end >= 0 && head[end] == '\r' && end < headSize-1 && !bytes.Contains(head, []byte("\r\n")) {
		return macLines{text}
	}
	return text
}

type macLines struct{ io.Reader }

func (m macLines) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	for i, b := range p[:n] {
		if b == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}

// AtLine says where in a file an error lies.
func AtLine(line int, err error) error { return fmt.Errorf("line %d: %w", line, err) }

var errNotUTF8 = errors.New("the text is not UTF-8; save the file as UTF-8, or give the bytes in base64")
