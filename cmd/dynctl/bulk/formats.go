package bulk

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"dynring/api/wire"
	"dynring/client"
	"dynring/cmd/dynctl/datafile"
	"dynring/kv/limit"
)

// visitor is handed each record of a file, or what is wrong with it.
type visitor func(r record, fault error) error

// sink takes the records of an export.
type sink func(record) error

// unfitError says that a format cannot hold one record. The export goes on, and fails at its end.
type unfitError struct{ error }

var errSiblings = unfitError{errors.New("it has siblings; resolve them, or export to a .jsonl file")}

// jsonRecord has either the fields of one value, or siblings.
type jsonRecord struct {
	wire.Key
	jsonValue
	Siblings []jsonValue `json:"siblings,omitempty"`
}

type jsonValue struct {
	wire.Value
	ContentType string `json:"content_type,omitempty"`
	Expires     string `json:"expires,omitempty"`
}

func readJSONLines(file io.Reader, visit visitor) error {
	return datafile.ReadJSONLines(file, func(line int, in jsonRecord) error {
		r, fault := in.decode()
		r.line = line
		return visit(r, fault)
	})
}

func (in jsonRecord) decode() (r record, err error) {
	if r.key, err = in.Decode(); err != nil { // of the shallower embedded field, Key
		return r, err
	}
	values := in.Siblings
	if len(values) == 0 {
		values = []jsonValue{in.jsonValue}
	} else if wire.Bytes(in.Value).Present() || in.ContentType != "" || in.Expires != "" {
		return r, errors.New(`beside "siblings" there can be no "value", "content_type" or "expires"; each sibling has its own`)
	}
	r.values = make([]client.Value, len(values))
	for i, v := range values {
		r.values[i].ContentType = v.ContentType
		if r.values[i].Data, err = v.Decode(); err != nil {
			return r, err
		}
		if r.values[i].Expires, err = ParseTime("expires", v.Expires); err != nil {
			return r, err
		}
	}
	return r, nil
}

func writeJSONLines(file io.Writer, fill func(sink) error) error {
	return fill(func(r record) error {
		out := jsonRecord{Key: wire.NewKey(r.key)}
		for _, v := range r.values {
			out.Siblings = append(out.Siblings, jsonValue{wire.NewValue(v.Data), v.ContentType, FormatTime(v.Expires)})
		}
		if len(out.Siblings) == 1 {
			out.jsonValue, out.Siblings = out.Siblings[0], nil
		}
		return datafile.WriteJSONLine(file, out)
	})
}

var csvColumns = datafile.Columns{Required: []string{"key", "value"}, Optional: []string{"content_type", "expires"}}

func readCSV(file io.Reader, ignoreOthers bool, visit visitor) error {
	columns := csvColumns
	columns.IgnoreOthers = ignoreOthers
	return datafile.ReadCSV(file, columns, func(line int, row datafile.Row) error {
		expires, fault := ParseTime("expires", row["expires"])
		value := client.Value{Data: []byte(row["value"]), ContentType: strings.TrimSpace(row["content_type"]), Expires: expires}
		return visit(record{key: row["key"], values: []client.Value{value}, line: line}, fault)
	})
}

func writeCSV(file io.Writer, fill func(sink) error) error {
	w, err := datafile.NewCSVWriter(file, csvColumns, "expires")
	if err != nil {
		return err
	}
	err = fill(func(r record) error {
		if len(r.values) > 1 {
			return errSiblings
		}
		v := r.values[0]
		return w.Write(datafile.Row{"key": r.key, "value": string(v.Data), "content_type": v.ContentType, "expires": FormatTime(v.Expires)})
	})
	return errors.Join(err, w.Flush())
}

// ParseTime takes RFC 3339, and its spellings by strftime and SQL. A time without a zone would be a guess.
func ParseTime(field, text string) (time.Time, error) {
	if text = strings.TrimSpace(text); text == "" {
		return time.Time{}, nil
	}
	for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
		if expires, err := time.Parse("2006-01-02T15:04:05"+zone, strings.ToUpper(strings.Replace(text, " ", "T", 1))); err == nil {
			return expires, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s is %.40q; give a date, a time and a zone, as in 2030-01-31T12:00:00Z", field, text)
}

func checkExpiry(expires time.Time) error {
	if !expires.IsZero() && time.Until(expires) > limit.TTL {
		return errors.New("expires is over 100 years away; leave it out to keep the value for ever")
	}
	return nil
}

// FormatTime is the reverse of ParseTime. The zero time is empty.
func FormatTime(expires time.Time) string {
	if expires.IsZero() {
		return ""
	}
	return expires.UTC().Format(time.RFC3339Nano)
}
