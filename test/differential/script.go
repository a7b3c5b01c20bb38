package main

import (
	"encoding/hex"
	"fmt"
	"os"
	"strconv"
	"strings"

	"dynring/api/cql/cqltest"
)

// step is a statement and how to send it. In a script it takes one line, and any indented ones
// after that. $ks stands for the keyspace, which is in use. Words after " ## " set the rest:
//
//	prepare        PREPARE and EXECUTE, in place of QUERY
//	page=N         rows per page
//	0xAB null unset, each perhaps behind NAME:   a bound value
//	shape          the values are not to be compared, only which are null
//	refused        dynring alone gets it, and must refuse it as not supported
type step struct {
	text                    string
	values                  []cqltest.Value
	pageSize                int
	prepare, shape, refused bool
	line                    int
}

const optionsMark = " ## "

func readScript(path string) (steps []step, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(string(text), "\n") {
		if line == "" || strings.HasPrefix(line, "--") {
			continue
		}
		statement, options, _ := strings.Cut(line, optionsMark)
		if line[0] == ' ' && len(steps) > 0 {
			statement = "\n" + statement
		} else {
			steps = append(steps, step{line: i + 1})
		}
		s := &steps[len(steps)-1]
		s.text += statement
		for word := range strings.FieldsSeq(options) {
			if err := s.set(word); err != nil {
				return nil, fmt.Errorf("%s:%d: %q: %w", path, i+1, word, err)
			}
		}
	}
	return steps, nil
}

func (s *step) set(word string) (err error) {
	if flag := map[string]*bool{"prepare": &s.prepare, "shape": &s.shape, "refused": &s.refused}[word]; flag != nil {
		*flag = true
		return nil
	}
	if size, ok := strings.CutPrefix(word, "page="); ok {
		s.pageSize, err = strconv.Atoi(size)
		return err
	}
	var v cqltest.Value
	if name, value, named := strings.Cut(word, ":"); named {
		v.Name, word = name, value
	}
	if v.Unset = word == "unset"; !v.Unset && word != "null" {
		v.Bytes, err = hex.AppendDecode([]byte{}, []byte(strings.TrimPrefix(word, "0x")))
	}
	s.values = append(s.values, v)
	return err
}

func (s step) String() string {
	var words []string
	if s.prepare {
		words = append(words, "prepare")
	}
	if s.pageSize != 0 {
		words = append(words, "page="+strconv.Itoa(s.pageSize))
	}
	for _, v := range s.values {
		word := spellBytes(v.Bytes)
		if v.Unset {
			word = "unset"
		}
		words = append(words, strings.TrimPrefix(v.Name+":"+word, ":"))
	}
	return strings.TrimSuffix(s.text+optionsMark+strings.Join(words, " "), optionsMark)
}

func spellBytes(b []byte) string {
	if b == nil {
		return "null"
	}
	return "0x" + hex.EncodeToString(b)
}

func writeScript(path string, steps []step) error {
	var text []byte
	for _, s := range steps {
		text = fmt.Appendln(text, s)
	}
	return os.WriteFile(path, text, 0o600)
}
