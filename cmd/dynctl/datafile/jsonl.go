package datafile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"dynring/api/wire"
)

// maxLineSize has room for a key's 64 MiB of siblings with every byte escaped as \u0000.
const maxLineSize = 400 << 20

// ReadJSONLines calls visit for each line that is not blank. Unknown fields are refused.
// Errors from visit are returned as they are.
func ReadJSONLines[Record any](file io.Reader, visit func(line int, record Record) error) error {
	lines := bufio.NewScanner(linesOf(file))
	lines.Buffer(make([]byte, 64<<10), maxLineSize)
	line := 1
	for ; lines.Scan(); line++ {
		// Files joined with cat have a byte order mark at each seam.
		text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(text) == 0 {
			continue
		}
		if text[0] != '{' || text[len(text)-1] != '}' {
			return AtLine(line, fmt.Errorf("%.40q is not one whole JSON object; the file needs one on each line, as jq -c writes them", text))
		}
		var record Record
		if err := wire.Unmarshal(text, &record); err != nil {
			return AtLine(line, err)
		}
		if err := visit(line, record); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return AtLine(line, fmt.Errorf("the line is longer than %d MiB", maxLineSize>>20))
	}
	return lines.Err()
}

// WriteJSONLine writes one record.
func WriteJSONLine(w io.Writer, record any) error {
	line, err := wire.Marshal(record)
	if err == nil {
		_, err = w.Write(line)
	}
	return err
}
