package main

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"reflect"
	"slices"
	"strings"
	"time"

	"dynring/api/cql/cqltest"
	"dynring/api/cql/fault"
	"dynring/api/cql/frame"
	"dynring/api/cql/types"
	"dynring/test/harness"
)

// server is a connection, and the level at which it reads its own writes.
type server struct {
	*cqltest.Conn
	consistency uint16
}

// pair is Cassandra and dynring side by side.
type pair struct {
	cassandra server
	dynring   []server // which take turns, a keyspace each
	keyspace  string
	clock     int64

	statements, errors, rows, differences, oracleFailures int
}

func connect(cassandra string, dynring []string) (p *pair, err error) {
	p = &pair{}
	if p.cassandra, err = dial(cassandra, cqltest.One); err != nil {
		return nil, err
	}
	for _, address := range dynring {
		s, err := dial(address, cqltest.Quorum)
		if err != nil {
			return nil, err
		}
		p.dynring = append(p.dynring, s)
	}
	return p, nil
}

func dial(address string, consistency uint16) (server, error) {
	socket, err := net.Dial("tcp", address)
	if err != nil {
		return server{}, err
	}
	s := server{cqltest.New(socket), consistency}
	reply, err := s.Startup()
	return s, cmp.Or(err, reply.Err())
}

func (p *pair) close() {
	for _, s := range append(p.dynring, p.cassandra) {
		_ = s.Close()
	}
}

// inKeyspace runs work with a new keyspace in use.
func (p *pair) inKeyspace(work func() error) error {
	p.keyspace, p.dynring = fmt.Sprintf("diff%08x", rand.Uint32()), append(p.dynring[1:], p.dynring[0])
	both := func(text string) (err error) {
		for _, s := range []server{p.cassandra, p.dynring[0]} {
			o, failure := s.run(step{text: strings.ReplaceAll(text, "$ks", p.keyspace)}, 0)
			err = errors.Join(err, failure, o.Err())
		}
		return err
	}
	if err := cmp.Or(both("CREATE KEYSPACE $ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}"), both("USE $ks")); err != nil {
		return err
	}
	return errors.Join(work(), both("DROP KEYSPACE $ks"))
}

// outcome is the last reply to a step, with the rows of all pages.
type outcome struct {
	cqltest.Reply
	prepared cqltest.Reply
	longPage bool
}

func (s server) run(st step, timestamp int64) (o outcome, err error) {
	if err := s.SetDeadline(time.Now().Add(harness.Patience)); err != nil {
		return o, err
	}
	if st.prepare {
		if o.prepared, err = s.Call(frame.OpPrepare, cqltest.Prepare(st.text)); err != nil || o.prepared.Err() != nil {
			return outcome{Reply: o.prepared}, err
		}
	}
	parameters := cqltest.Parameters{Consistency: s.consistency, Values: st.values, PageSize: st.pageSize, Timestamp: timestamp}
	const mostPages = 10000
	for range mostPages {
		op, body, rows := frame.OpQuery, cqltest.Query(st.text, parameters), o.Rows
		if st.prepare {
			op, body = frame.OpExecute, cqltest.Execute(o.prepared.ID, parameters)
		}
		if o.Reply, err = s.Call(op, body); err != nil {
			return o, err
		}
		o.longPage = o.longPage || st.pageSize > 0 && len(o.Rows) > st.pageSize
		if o.Rows = append(rows, o.Rows...); o.PagingState == nil {
			return o, nil
		}
		parameters.PagingState = o.PagingState
	}
	o.Op, o.Code, o.Message = frame.OpError, fault.Server, "the pages do not end"
	return o, nil
}

// lines spells all of an outcome that must agree.
func (o outcome) lines(shape bool) []string {
	if o.Op == frame.OpError {
		return []string{fmt.Sprintf("error 0x%04X %q", int32(o.Code), o.Rest)}
	}
	lines := []string{
		fmt.Sprintf("result of kind %d %q", o.Kind, o.Rest),
		fmt.Sprintf("markers %v, of the partition key %v", o.prepared.Binds, o.prepared.PartitionKey),
		fmt.Sprintf("prepared columns %v", o.prepared.Columns),
		fmt.Sprintf("columns %v", o.Columns),
	}
	for i := range lines { // Cassandra gives min and max of a timeuuid an internal type, which few drivers know.
		lines[i] = strings.ReplaceAll(lines[i], "custom org.apache.cassandra.db.marshal.LegacyTimeUUIDType", "timeuuid")
	}
	for i, row := range o.Rows {
		line := fmt.Appendf(nil, "row %d:", i+1)
		for j, value := range row {
			if shape && value != nil {
				value = []byte{}
			}
			line = fmt.Appendf(line, " %s=%s", o.Columns[j].Name, spellValue(o.Columns[j], value))
		}
		lines = append(lines, string(line))
	}
	return append(lines, "no more rows", fmt.Sprintf("a page is too long: %t", o.longPage))
}

// ttlStep is what every TTL is a multiple of, and longer than any script takes.
const ttlStep = 1000

func spellValue(c cqltest.Column, value []byte) string {
	switch {
	case strings.HasPrefix(c.Name, "ttl(") && len(value) == 4:
		return fmt.Sprintf("about %d", (binary.BigEndian.Uint32(value)+ttlStep/2)/ttlStep*ttlStep)
	case (c.Type == "float" || c.Type == "double") && strings.HasPrefix(c.Name, "system.") && math.IsNaN(types.Float64(value)):
		return "NaN" // the sign of one that is computed is the processor's choice
	case c.Type == "text" && value != nil:
		return fmt.Sprintf("%q", value)
	}
	return spellBytes(value)
}

type verdict int

const (
	differ verdict = iota
	bothWrote
	changedNothing
	parted // Cassandra failed on a write, so the two may hold different data
)

// compare sends a step to both, and prints any difference.
func (p *pair) compare(where string, s step) (verdict, error) {
	s.text = strings.ReplaceAll(s.text, "$ks", p.keyspace)
	p.statements++
	p.clock = max(p.clock+1, time.Now().UnixMicro())
	got, err := p.dynring[0].run(s, p.clock)
	if err != nil {
		return differ, fmt.Errorf("%s: dynring: %s: %w", where, s, err)
	}
	want := outcome{Reply: cqltest.Reply{Header: frame.Header{Op: frame.OpError}, Code: fault.Invalid}}
	if !s.refused {
		if want, err = p.cassandra.run(s, p.clock); err == nil && strings.HasPrefix(s.text, "ALTER") {
			err = harness.Await(p.flushed)
		}
		if err != nil {
			return differ, fmt.Errorf("%s: Cassandra: %s: %w", where, s, err)
		}
	}
	wrote := got.Op == frame.OpResult && got.Kind != cqltest.KindRows
	if want.brokeDown() && !got.brokeDown() {
		if p.oracleFailures++; wrote {
			return parted, nil
		}
		return changedNothing, nil
	}
	wantLines, gotLines := want.lines(s.shape), got.lines(s.shape)
	if s.refused && !strings.Contains(got.Message, "does not support") {
		wantLines[0] = "a refusal by name"
	}
	if !slices.Equal(wantLines, gotLines) {
		p.differences++
		i := 0
		for wantLines[i] == gotLines[i] {
			i++
		}
		fmt.Printf("%s: %s\n  Cassandra: %s %s\n  dynring:   %s %s\n", where, s, wantLines[i], want.Message, gotLines[i], got.Message)
		return differ, nil
	}
	p.rows += len(got.Rows)
	if got.Op == frame.OpError {
		p.errors++
	}
	if wrote {
		return bothWrote, nil
	}
	return changedNothing, nil
}

// flushed returns nil unless Cassandra is writing out a memtable. It does so in the background
// after an ALTER, and meanwhile does not always answer as it will afterwards.
func (p *pair) flushed() error {
	o, err := p.cassandra.run(step{text: `SELECT active_tasks, pending_tasks FROM system_views.thread_pools
		WHERE name IN ('MemtableFlushWriter', 'MemtablePostFlush')`}, 0)
	if err := cmp.Or(err, o.Err()); err != nil {
		return err
	}
	idle := [][]byte{types.IntValue(0), types.IntValue(0)}
	if !reflect.DeepEqual(o.Rows, [][][]byte{idle, idle}) {
		return fmt.Errorf("the tasks that flush are %x", o.Rows)
	}
	return nil
}

// brokeDown reports an exception in the server, which says nothing of what is right.
func (o outcome) brokeDown() bool {
	return o.Op == frame.OpError && (o.Code == fault.Server || o.Code == fault.ReadFailure ||
		o.Message == "Invalid value for the paging state") // its own, after some pages of GROUP BY
}
