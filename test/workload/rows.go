package workload

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"dynring/client"
)

// Columns are those of every row.
var Columns = []string{"a", "b", "c"}

// RowStore is a table, read and written by quorums.
type RowStore interface {
	Change(ctx context.Context, change RowChange) error
	// Read returns no cells for an absent row.
	Read(ctx context.Context, row string) (Row, error)
	// Scan returns the whole table, in any order.
	Scan(ctx context.Context) ([]Row, error)
}

// RowChange gives some columns of a row one value, or with none deletes them. To delete all
// Columns is to delete the row.
type RowChange struct {
	Row       string
	Timestamp int64 // microseconds
	Columns   []string
	Value     string
}

// Row has the values of the columns that have one.
type Row struct {
	Key   string
	Cells map[string]string
}

// Rows changes rows at timestamps that arrive out of order, and reads and scans them. Each
// cell that a read or a scan finds or misses must be at least as new as every change of it that
// was acknowledged, or read, before. So changes are whole, deletes last, and scans are complete.
type Rows struct {
	journal
	Table   string
	Rows    int
	Padding int // bytes added to each value, to make tablets split
	// StaleReads has only the final state judged.
	StaleReads bool
	// Through returns the table on a client's node. The default is family Family over HTTP.
	Through func(*client.Client) RowStore

	edits  map[string][]*edit // of each row, by timestamp
	floors map[cell]int64     // the newest timestamp that each cell is known to have reached
}

type cell struct{ row, column string }

// edit is a change and what became of it.
type edit struct {
	RowChange
	outcome outcome
	sent    time.Time
	seen    bool
}

// disorder is how far a timestamp may lag. It is far below the age at which a delete can be purged.
const disorder = 500 * time.Millisecond

func rowKey(number int) string { return fmt.Sprintf("r%04d", number) }

func (r *Rows) store(c *client.Client) RowStore {
	if r.Through == nil {
		return tableOverHTTP{c, r.Table}
	}
	return r.Through(c)
}

// Step implements Workload. Half go to one row, which changes every second, so that they race.
func (r *Rows) Step(ctx context.Context, c *client.Client, random *rand.Rand) {
	row := rowKey(random.IntN(r.Rows))
	if random.IntN(2) == 0 {
		row = rowKey(int(time.Now().Unix()) % r.Rows)
	}
	switch n := random.IntN(20); {
	case n < 12:
		e := r.plan(row, n < 3, random)
		r.settle(e, r.judge(r.store(c).Change(ctx, e.RowChange)))
	case n < 19:
		r.read(ctx, r.store(c), row, !r.StaleReads)
	default:
		r.scan(ctx, r.store(c), !r.StaleReads)
	}
}

func (r *Rows) plan(row string, deletes bool, random *rand.Rand) *edit {
	e := &edit{RowChange: RowChange{Row: row, Columns: Columns}, outcome: unknown, sent: time.Now()}
	e.Timestamp = e.sent.UnixMicro() - random.Int64N(disorder.Microseconds())
	if random.IntN(2) == 0 {
		first := random.IntN(len(Columns))
		e.Columns = Columns[first : first+1+random.IntN(len(Columns)-first)]
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	i, taken := r.find(row, e.Timestamp)
	for ; taken; i, taken = r.find(row, e.Timestamp) {
		e.Timestamp++
	}
	if !deletes {
		e.Value = fmt.Sprint(e.Timestamp, " ", strings.Repeat("x", r.Padding))
	}
	if r.edits == nil {
		r.edits, r.floors = map[string][]*edit{}, map[cell]int64{}
	}
	r.edits[row] = slices.Insert(r.edits[row], i, e)
	return e
}

func (r *Rows) find(row string, timestamp int64) (int, bool) {
	return slices.BinarySearchFunc(r.edits[row], timestamp, func(e *edit, t int64) int { return int(e.Timestamp - t) })
}

func (r *Rows) settle(e *edit, o outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e.outcome = o; o == done {
		for _, column := range e.Columns {
			r.raise(cell{e.Row, column}, e.Timestamp)
		}
	}
}

func (r *Rows) raise(at cell, timestamp int64) { r.floors[at] = max(r.floors[at], timestamp) }

func (r *Rows) read(ctx context.Context, store RowStore, row string, fresh bool) {
	floors := map[cell]int64{}
	r.mu.Lock()
	for _, column := range Columns {
		floors[cell{row, column}] = r.floors[cell{row, column}]
	}
	r.mu.Unlock()
	if found, err := store.Read(ctx, row); r.judge(err) == done && fresh {
		r.compare("read", row, found.Cells, floors)
	}
}

func (r *Rows) scan(ctx context.Context, store RowStore, fresh bool) (ok bool) {
	r.mu.Lock()
	floors := maps.Clone(r.floors)
	r.mu.Unlock()
	rows, err := store.Scan(ctx)
	if ok = r.judge(err) == done; !ok || !fresh {
		return ok
	}
	found := map[string]map[string]string{}
	for _, row := range rows {
		if _, twice := found[row.Key]; twice {
			r.violated("a scan has row %s twice", row.Key)
		}
		found[row.Key] = row.Cells
	}
	for number := range r.Rows {
		r.compare("scan", rowKey(number), found[rowKey(number)], floors)
		delete(found, rowKey(number))
	}
	for key := range found {
		r.violated("a scan has row %q, which nobody wrote", key)
	}
	return true
}

// compare checks what a request found against what was known when it began.
func (r *Rows) compare(request, row string, cells map[string]string, floors map[cell]int64) {
	for _, column := range Columns {
		at, value := cell{row, column}, cells[column]
		if !r.explain(at, value, floors[at]) {
			r.violated("a %s that ended at %s has %.16q in %s:%s, which had reached %d:\n%s",
				request, clock(time.Now()), value, row, column, floors[at], r.describe(at))
		}
	}
}

// explain looks for the change, no older than floor, that left a cell with this value.
func (r *Rows) explain(at cell, value string, floor int64) bool {
	if value == "" && floor == 0 {
		return true
	}
	digits, _, _ := strings.Cut(value, " ")
	written, _ := strconv.ParseInt(digits, 10, 64) // a value with no timestamp matches no change
	r.mu.Lock()
	defer r.mu.Unlock()
	first, _ := r.find(at.row, max(floor, written))
	for _, e := range r.edits[at.row][first:] {
		if e.Value == value && e.outcome != refused && slices.Contains(e.Columns, at.column) {
			e.seen = e.seen || value != "" // an absence may be the work of a later delete
			r.raise(at, e.Timestamp)
			return true
		}
	}
	return false
}

// describe lists a cell's latest changes.
func (r *Rows) describe(at cell) string {
	const most = 30
	r.mu.Lock()
	defer r.mu.Unlock()
	var lines []string
	for _, e := range r.edits[at.row] {
		if slices.Contains(e.Columns, at.column) {
			lines = append(lines, fmt.Sprintf("  %s at %d, %v = %.16q: %s\n", clock(e.sent), e.Timestamp, e.Columns, e.Value, e.outcome))
		}
	}
	return strings.Join(lines[max(0, len(lines)-most):], "")
}

// Check implements Workload.
func (r *Rows) Check(ctx context.Context, c *client.Client) error {
	if !r.scan(ctx, r.store(c), true) {
		r.violated("%s cannot be scanned at the end", r.Table)
	}
	for row, edits := range r.edits {
		for _, e := range edits {
			if e.seen && e.outcome == refused {
				r.violated("the change of %s at %d was refused, and yet it was read", row, e.Timestamp)
			}
		}
	}
	return r.verdict()
}
