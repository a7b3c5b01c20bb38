package query_test

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/api/cql/fault"
	"dynring/api/cql/query"
)

var codes = map[string]fault.Code{
	"syntax": fault.Syntax, "invalid": fault.Invalid, "config": fault.Config, "exists": fault.AlreadyExists,
	"unauthorized": fault.Unauthorized, "unavailable": fault.Unavailable,
}

// A script has a statement on each line, with any bound values after " ## ". Indented under it
// are its rows, or "! CODE part of the message". "sleep 1s" lets time pass.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		script, err := os.ReadFile(path)
		require.NoError(t, err)
		t.Run(filepath.Base(path), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newSession(t)
				for step := range strings.Lines(strings.ReplaceAll(string(script), "\n  ", "\x00")) {
					lines := strings.Split(strings.TrimSuffix(step, "\n"), "\x00")
					if lines[0] != "" && !strings.HasPrefix(lines[0], "--") {
						s.step(lines[0], lines[1:])
					}
				}
			})
		})
	}
}

func (s *session) step(line string, want []string) {
	if length, ok := strings.CutPrefix(line, "sleep "); ok {
		d, err := time.ParseDuration(length)
		require.NoError(s.t, err)
		time.Sleep(d)
		return
	}
	text, bound, _ := strings.Cut(line, " ## ")
	o := *options()
	for word := range strings.FieldsSeq(bound) {
		value := query.Value{Unset: word == "unset"}
		if digits, ok := strings.CutPrefix(word, "0x"); ok {
			var err error
			value.Bytes, err = hex.AppendDecode([]byte{}, []byte(digits))
			require.NoError(s.t, err)
		}
		o.Values = append(o.Values, value)
	}
	rows, err := s.pages(text, o)
	if len(want) == 1 && strings.HasPrefix(want[0], "! ") {
		require.Error(s.t, err, text)
		code, message, _ := strings.Cut(want[0][2:], " ")
		requireFault(s.t, err, codes[code], message)
		return
	}
	require.NoError(s.t, err, text)
	require.Equal(s.t, strings.Join(want, "\n"), strings.Join(rows, "\n"), text)
	mergesPartitions := strings.Contains(text, " IN ") && strings.Contains(text, "ORDER BY")
	for o.PageSize = 1; o.PageSize <= 3 && len(want) > 0 && !mergesPartitions; o.PageSize++ {
		paged, err := s.pages(text, o)
		require.NoError(s.t, err, text)
		require.Equal(s.t, rows, paged, "%s in pages of %d", text, o.PageSize)
	}
}
