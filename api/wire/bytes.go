// Package wire holds the JSON shapes, header names and notations of the HTTP API. The
// server and the client share it, and it imports only the standard library.
package wire

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Bytes is a byte string as JSON carries it: as text under its name when it is valid
// UTF-8, otherwise under that name plus "_base64". Each name has a type, such as Key,
// that differs from Bytes only in its tags, so that the two convert into each other.
type Bytes struct {
	Text   *string
	Base64 []byte
}

// Encode picks the form that b needs. The result may share b's memory.
func Encode[B string | []byte](b B) Bytes {
	if text := string(b); utf8.ValidString(text) {
		return Bytes{Text: &text}
	}
	return Bytes{Base64: []byte(b)}
}

// WriteField writes b as a field of a JSON object, in the form that Encode picks. It goes
// piece by piece, since escapes can make text six times as long. Errors show when w is flushed.
func WriteField(w *bufio.Writer, name string, b []byte) {
	const pieceSize = 3 << 10 // base64 can be cut only at multiples of 3
	out, encode := append(append(w.AvailableBuffer(), '"'), name...), appendEscaped
	if !utf8.Valid(b) {
		out, encode = append(out, "_base64"...), base64.StdEncoding.AppendEncode
	}
	for out = append(out, `":"`...); len(b) > pieceSize; b = b[pieceSize:] {
		_, _ = w.Write(encode(out, b[:pieceSize]))
		out = w.AvailableBuffer()
	}
	_, _ = w.Write(append(encode(out, b), '"'))
}

// appendEscaped appends the inside of a JSON string. Scans spend their time here, and
// encoding/json cannot append.
func appendEscaped(out, text []byte) []byte {
	const hex = "0123456789abcdef"
	plain := 0
	for i, c := range text {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		out, plain = append(append(out, text[plain:i]...), '\\'), i+1
		if short := strings.IndexByte("\"\\\n\r\t", c); short >= 0 {
			out = append(out, `"\nrt`[short])
		} else {
			out = append(out, 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(out, text[plain:]...)
}

// Present reports whether either form was given. An empty string counts.
func (b Bytes) Present() bool { return b.Text != nil || b.Base64 != nil }

// Decode returns the bytes of a field that must be given in exactly one form.
func (b Bytes) Decode(name string) ([]byte, error) {
	switch {
	case b.Text != nil && b.Base64 != nil:
		return nil, fmt.Errorf(`both "%s" and "%[1]s_base64" are given; keep one`, name)
	case b.Text != nil:
		return []byte(*b.Text), nil
	case b.Base64 != nil:
		return b.Base64, nil
	}
	return nil, fmt.Errorf(`"%s" is missing; give it as text, or as "%[1]s_base64"`, name)
}

// OrEmpty returns the bytes of a field that may be left out, such as a bound.
func (b Bytes) OrEmpty(name string) ([]byte, error) {
	if !b.Present() {
		return nil, nil
	}
	return b.Decode(name)
}

// String returns the bytes of a field that Encode made.
func (b Bytes) String() string {
	if b.Text != nil {
		return *b.Text
	}
	return string(b.Base64)
}

// Key is embedded in a shape to give it "key" or "key_base64".
type Key struct {
	Text   *string `json:"key,omitempty"`
	Base64 []byte  `json:"key_base64,omitempty"`
}

// NewKey encodes a key.
func NewKey(key string) Key { return Key(Encode(key)) }

// Decode returns the key.
func (k Key) Decode() (string, error) {
	key, err := Bytes(k).Decode("key")
	return string(key), err
}

// Value is embedded in a shape to give it "value" or "value_base64".
type Value struct {
	Text   *string `json:"value,omitempty"`
	Base64 []byte  `json:"value_base64,omitempty"`
}

// NewValue encodes a value.
func NewValue(value []byte) Value { return Value(Encode(value)) }

// Decode returns the value.
func (v Value) Decode() ([]byte, error) { return Bytes(v).Decode("value") }

// Bucket is a bucket's name, as "bucket" or "bucket_base64".
type Bucket struct {
	Text   *string `json:"bucket,omitempty"`
	Base64 []byte  `json:"bucket_base64,omitempty"`
}

// Decode returns the name.
func (b Bucket) Decode() (string, error) {
	name, err := Bytes(b).Decode("bucket")
	return string(name), err
}
