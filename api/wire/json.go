package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Marshal encodes v as one line of JSON, leaving <, > and & as they are.
func Marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return out.Bytes(), err
}

// Unmarshal decodes one JSON value that a user wrote. It refuses whatever encoding/json
// would drop or alter in silence: unknown fields, trailing data and broken Unicode.
func Unmarshal(data []byte, v any) error {
	if err := checkUnicode(data); err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(v); err != nil {
		return explain(err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("more follows the end of the JSON value")
	}
	return nil
}

// explain words a decoding error without the names of Go types.
func explain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the JSON ends too early")
	}
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	want := "a number"
	switch kind := mismatch.Type.Kind(); {
	case kind == reflect.String, mismatch.Type == reflect.TypeFor[[]byte]():
		want = "a string"
	case kind == reflect.Bool:
		want = "true or false"
	case kind == reflect.Slice, kind == reflect.Array:
		want = "an array"
	case kind == reflect.Struct, kind == reflect.Map:
		want = "an object"
	}
	if mismatch.Field == "" {
		return fmt.Errorf("found a JSON %s in place of %s", mismatch.Value, want)
	}
	field := mismatch.Field[strings.LastIndexByte(mismatch.Field, '.')+1:]
	return fmt.Errorf("%q is a JSON %s; it must be %s", field, mismatch.Value, want)
}

// checkUnicode finds what encoding/json would turn into U+FFFD, merging distinct keys.
func checkUnicode(data []byte) error {
	const advice = "bytes that are not text go under the field's name plus _base64"
	if !utf8.Valid(data) {
		return errors.New("the JSON is not valid UTF-8; " + advice)
	}
	for {
		at := bytes.IndexByte(data, '\\')
		if at < 0 || at+2 > len(data) {
			return nil
		}
		data = data[at:]
		switch first := escapedRune(data); {
		case !utf16.IsSurrogate(first):
			data = data[2:]
		case utf16.DecodeRune(first, escapedRune(data[6:])) != utf8.RuneError:
			data = data[12:]
		default:
			return fmt.Errorf("%s is half of a surrogate pair; %s", data[:6], advice)
		}
	}
}

// escapedRune reads a leading \uXXXX, and gives zero for anything else.
func escapedRune(data []byte) rune {
	if len(data) < 6 || data[0] != '\\' || data[1] != 'u' {
		return 0
	}
	code, _ := strconv.ParseUint(string(data[2:6]), 16, 16)
	return rune(code)
}
