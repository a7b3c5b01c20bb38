package types

import (
	"encoding/binary"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	millisPerDay = 24 * 60 * 60 * 1000
	epochDay     = 1 << 31 // a date counts days, unsigned, with 1970 in the middle

	// uuidEpoch is 1970 in the ticks of a timeuuid, which count 100 ns from October 1582.
	uuidEpoch     = 0x01B21DD213814000
	ticksPerMilli = 10_000
)

var (
	datePattern      = regexp.MustCompile(`^([+-]?\d{4,7})-(\d\d)-(\d\d)$`)
	timePattern      = regexp.MustCompile(`^(\d+):(\d+):(\d+)(?:\.(\d{1,9}))?$`)
	timestampPattern = regexp.MustCompile(
		`^(\d{4})-(\d\d?)-(\d\d?)(?:[T ](\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d{1,9}))?)?)?` +
			` ?(?:Z|UTC|GMT|(?:UTC|GMT)?([+-])(\d\d)(?::?(\d\d))?)?$`)
)

// number reads digits that a pattern has matched. None are 0, and too many are the largest int.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func nanoseconds(fraction string) int { return number(fraction + strings.Repeat("0", 9-len(fraction))) }

// midnight returns the start of a day, if the calendar has it.
func midnight(year, month, day string) (time.Time, bool) {
	t := time.Date(number(year), time.Month(number(month)), number(day), 0, 0, 0, 0, time.UTC)
	return t, int(t.Month()) == number(month) && t.Day() == number(day)
}

// clock returns a time of day, if a clock can show it.
func clock(hour, minute, second, fraction string) (time.Duration, bool) {
	h, m, s := number(hour), number(minute), number(second)
	return time.Duration((h*60+m)*60+s)*time.Second + time.Duration(nanoseconds(fraction)), h < 24 && m < 60 && s < 60
}

func parseDate(text string) ([]byte, error) {
	if days, err := strconv.ParseUint(text, 10, 32); err == nil {
		return Date.FromInt64(int64(days)), nil
	}
	if m := datePattern.FindStringSubmatch(text); m != nil {
		if t, ok := midnight(m[1], m[2], m[3]); ok {
			if days := t.UnixMilli() / millisPerDay; math.MinInt32 <= days && days <= math.MaxInt32 {
				return DateValue(t.UnixMilli()), nil
			}
		}
	}
	return nil, errors.New("a date is written '2031-12-24'")
}

func parseTime(text string) ([]byte, error) {
	if nanos, err := strconv.ParseInt(text, 10, 64); err == nil && 0 <= nanos && nanos < int64(24*time.Hour) {
		return BigintValue(nanos), nil
	}
	if m := timePattern.FindStringSubmatch(text); m != nil {
		if d, ok := clock(m[1], m[2], m[3], m[4]); ok {
			return BigintValue(int64(d)), nil
		}
	}
	return nil, errors.New("a time is written '18:30:00' or '18:30:00.123456789', or as nanoseconds since midnight")
}

// parseTimestamp takes a time without a zone as UTC, so that every node reads it alike.
func parseTimestamp(text string) ([]byte, error) {
	if millis, err := strconv.ParseInt(text, 10, 64); err == nil {
		return BigintValue(millis), nil
	}
	if m := timestampPattern.FindStringSubmatch(text); m != nil {
		day, isDay := midnight(m[1], m[2], m[3])
		since, isTime := clock(m[4], m[5], m[6], m[7])
		offset, isOffset := clock(m[9], m[10], "", "")
		if m[8] == "-" {
			offset = -offset
		}
		if isDay && isTime && isOffset {
			return BigintValue(day.Add(since - offset).UnixMilli()), nil
		}
	}
	return nil, errors.New("a timestamp is written '2031-12-24 18:30:00.000+0100', of which the end may be left out, or as milliseconds since 1970")
}

// DateValue returns the date of a moment, given in milliseconds since 1970.
func DateValue(millis int64) []byte {
	days := millis / millisPerDay
	if millis%millisPerDay < 0 {
		days--
	}
	return Date.FromInt64(days + epochDay)
}

// TimeuuidValue returns the timeuuid of a moment and some ticks of 100 ns, with the given second half.
func TimeuuidValue(millis, ticks int64, tail uint64) []byte {
	t := uint64(millis*ticksPerMilli+ticks+uuidEpoch)&(1<<60-1) | 1<<60
	value := binary.BigEndian.AppendUint64(make([]byte, 0, 16), rearrangeUUID(t, false))
	return binary.BigEndian.AppendUint64(value, tail)
}

// Millis returns the milliseconds since 1970 of a date, timestamp or timeuuid that is not empty.
func (t *Type) Millis(value []byte) int64 {
	switch t.Kind {
	case KindDate:
		return (int64(binary.BigEndian.Uint32(value)) - epochDay) * millisPerDay
	case KindTimeuuid:
		ticks := rearrangeUUID(binary.BigEndian.Uint64(value), true) & (1<<60 - 1)
		return int64(ticks/ticksPerMilli) - uuidEpoch/ticksPerMilli
	default:
		return Int64(value)
	}
}
