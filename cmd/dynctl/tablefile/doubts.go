package tablefile

import (
	"slices"
	"strings"
)

// doubts are what is allowed, but more often a mistake. Such a record is imported as it
// stands, and the first of each kind is pointed out.
var doubts = []struct {
	arises  func(record) bool
	message string
}{
	{hasCoarseTimestamp, "the timestamp seems to count seconds or milliseconds; it is stored as it stands, as microseconds in 1970"},
	{func(r record) bool { return strings.Trim(r.row, " \u00a0") != r.row }, "the row key starts or ends with a space, which is kept"},
	{isTotal, "this seems to be a line of totals; it is stored as a row like the others"},
}

// hasCoarseTimestamp reports whether it would lie between 2001 and 2096 in seconds or milliseconds.
func hasCoarseTimestamp(r record) bool {
	t := r.cells[0].Timestamp
	return t != nil && (*t >= 1e9 && *t < 4e9 || *t >= 1e12 && *t < 4e12)
}

func isTotal(r record) bool {
	key := strings.TrimRight(r.row, ": ")
	return slices.ContainsFunc([]string{"total", "totals", "subtotal", "grand total", "sum"}, func(word string) bool { return strings.EqualFold(key, word) })
}
