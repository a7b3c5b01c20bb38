package wire

import (
	"fmt"
	"math"
	"regexp"
	"time"
)

// NoExpiry is the time to live written as "none". It beats a bucket's default.
const NoExpiry time.Duration = -1

var daysAndRest = regexp.MustCompile(`^(?:(\d+(?:\.\d+)?)d)?(\d.*)?$`)

// ParseDuration reads a duration with units, such as 250ms, 30s, 7d or 1d12h. It is never negative.
func ParseDuration(s string) (time.Duration, error) {
	bad := fmt.Errorf("%q is not a duration; give a number and a unit (ms, s, m, h or d), such as 30s or 7d", s)
	parts := daysAndRest.FindStringSubmatch(s)
	if s == "" || parts == nil {
		return 0, bad
	}
	var days, rest time.Duration // time knows no days, so they are read as hours and scaled
	var err error
	if parts[1] != "" {
		if days, err = time.ParseDuration(parts[1] + "h"); err != nil {
			return 0, bad
		}
	}
	if parts[2] != "" {
		if rest, err = time.ParseDuration(parts[2]); err != nil {
			return 0, bad
		}
	}
	if days > (math.MaxInt64-rest)/24 {
		return 0, fmt.Errorf("%q is too long; a duration is at most 292 years", s)
	}
	return 24*days + rest, nil
}

// ParseTTL reads a time to live: a duration above zero, or "none" for NoExpiry.
func ParseTTL(s string) (time.Duration, error) {
	if s == "none" {
		return NoExpiry, nil
	}
	ttl, err := ParseDuration(s)
	if err == nil && ttl == 0 {
		err = fmt.Errorf(`%q would expire at once; give a longer time, or "none" for no expiry`, s)
	}
	return ttl, err
}

// FormatTTL is the reverse of ParseTTL. Zero, the bucket's default, gives "".
func FormatTTL(ttl time.Duration) string {
	switch ttl {
	case 0:
		return ""
	case NoExpiry:
		return "none"
	}
	return ttl.String()
}
