package types

import (
	"errors"
	"math"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Span is a duration. Its parts are kept apart because months and days vary in length.
type Span struct{ Months, Days, Nanos int64 }

type durationUnit struct {
	name string
	span Span
}

// durationUnits are in the order in which they are written.
var durationUnits = []durationUnit{
	{"y", Span{Months: 12}}, {"mo", Span{Months: 1}}, {"w", Span{Days: 7}}, {"d", Span{Days: 1}},
	{"h", Span{Nanos: int64(time.Hour)}}, {"m", Span{Nanos: int64(time.Minute)}}, {"s", Span{Nanos: int64(time.Second)}},
	{"ms", Span{Nanos: 1e6}}, {"us", Span{Nanos: 1e3}}, {"ns", Span{Nanos: 1}},
}

var (
	durationPart   = regexp.MustCompile(`^(\d+)([a-z]+)`)
	isoAlternative = regexp.MustCompile(`^P(\d{4})-(\d\d)-(\d\d)T(\d\d):(\d\d):(\d\d)$`)

	errDuration = errors.New("a duration is written like 1y2mo3w4d5h6m7s8ms9us10ns or P1Y2M3DT4H5M6S, larger units first, " +
		"with at most 2^31-1 months, as many days, and 2^63-1 nanoseconds")
)

func parseDuration(text string) ([]byte, error) {
	text, negative := strings.CutPrefix(text, "-")
	text = isoAlternative.ReplaceAllString(text, "${1}y${2}mo${3}d${4}h${5}m${6}s")
	if iso, ok := strings.CutPrefix(text, "P"); ok {
		date, clock, _ := strings.Cut(iso, "T")
		text = strings.ReplaceAll(date, "M", "mo") + clock
	}
	text = strings.ReplaceAll(strings.ToLower(text), "µ", "u")
	var s Span
	for units := durationUnits; text != ""; {
		m := durationPart.FindStringSubmatch(text)
		if m == nil {
			return nil, errDuration
		}
		i := slices.IndexFunc(units, func(u durationUnit) bool { return u.name == m[2] })
		n, err := strconv.ParseInt(m[1], 10, 64)
		if i < 0 || err != nil || !s.add(n, units[i].span) {
			return nil, errDuration
		}
		units, text = units[i+1:], text[len(m[0]):]
	}
	if negative {
		s = Span{-s.Months, -s.Days, -s.Nanos}
	}
	return appendVint(appendVint(appendVint(nil, s.Months), s.Days), s.Nanos), nil
}

// add adds n units, and reports whether they fit.
func (s *Span) add(n int64, unit Span) bool {
	add := func(total *int64, size, most int64) bool {
		if size > 0 && n > (most-*total)/size {
			return false
		}
		*total += n * size
		return true
	}
	return add(&s.Months, unit.Months, math.MaxInt32) && add(&s.Days, unit.Days, math.MaxInt32) && add(&s.Nanos, unit.Nanos, math.MaxInt64)
}

// ReadSpan reads a duration.
func ReadSpan(value []byte) (Span, error) {
	var parts [3]int64
	for i := range parts {
		if len(value) == 0 || len(value) <= bits.LeadingZeros8(^value[0]) {
			return Span{}, errors.New("a duration has three numbers: months, days and nanoseconds")
		}
		parts[i], value = cutVint(value)
	}
	s := Span{parts[0], parts[1], parts[2]}
	if int64(int32(s.Months)) != s.Months || int64(int32(s.Days)) != s.Days {
		return Span{}, errors.New("the months and days of a duration must fit in 32 bits")
	}
	if slices.Min(parts[:]) < 0 && slices.Max(parts[:]) > 0 {
		return Span{}, errors.New("the months, days and nanoseconds of a duration must have the same sign")
	}
	return s, nil
}

// appendVint appends the protocol's [vint]: a zigzag number, big-endian, whose first byte
// starts with as many 1 bits as there are bytes after it.
func appendVint(dst []byte, n int64) []byte {
	u := uint64(n<<1) ^ uint64(n>>63)
	extra := min((bits.Len64(u|1)-1)/7, 8)
	dst = append(dst, byte(u>>(8*extra))|^(byte(0xFF)>>extra))
	for i := extra - 1; i >= 0; i-- {
		dst = append(dst, byte(u>>(8*i)))
	}
	return dst
}

func cutVint(b []byte) (int64, []byte) {
	extra := bits.LeadingZeros8(^b[0])
	u := uint64(b[0] & (0xFF >> extra))
	for _, next := range b[1 : 1+extra] {
		u = u<<8 | uint64(next)
	}
	return int64(u>>1) ^ -int64(u&1), b[1+extra:]
}
