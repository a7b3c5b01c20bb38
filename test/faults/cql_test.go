//go:build netns

package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"dynring/client"
	"dynring/test/harness"
	"dynring/test/workload"
)

// cqlLink is a gocql session with one node. It never repeats a request.
type cqlLink struct {
	node *harness.Node

	mu      sync.Mutex
	session *gocql.Session
}

func (l *cqlLink) open() (_ *gocql.Session, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session == nil {
		config := l.node.CQL()
		config.Timeout, config.ConnectTimeout, config.NumConns = clientTimeout, clientTimeout, 1
		config.HostFilter = gocql.WhiteListHostFilter(l.node.IP.String())
		config.RetryPolicy = &gocql.SimpleRetryPolicy{}
		l.session, err = config.CreateSession()
	}
	return l.session, err
}

// drop gives a session up. Left to itself, it would look for a lost node only once a minute.
func (l *cqlLink) drop(session *gocql.Session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if session != nil && session == l.session {
		l.session = nil
		go session.Close() // it can wait for ever if the driver is reconnecting
	}
}

// send runs a request, and tells what its error means. unsure is the verdict on one with no answer.
func (l *cqlLink) send(unsure error, request func(*gocql.Session) error) error {
	session, err := l.open()
	if err != nil {
		return fmt.Errorf("%w: %w", client.ErrUnavailable, err)
	}
	if err = request(session); err == nil {
		return nil
	}
	reply, answered := errors.AsType[gocql.RequestError](err)
	if !answered {
		l.drop(session)
		return fmt.Errorf("%w: %w", unsure, err)
	}
	switch reply.Code() {
	case gocql.ErrCodeUnavailable, gocql.ErrCodeOverloaded, gocql.ErrCodeBootstrapping:
		return fmt.Errorf("%w: %w", client.ErrUnavailable, err)
	case gocql.ErrCodeWriteTimeout, gocql.ErrCodeReadTimeout:
		return fmt.Errorf("%w: %w", unsure, err)
	}
	return fmt.Errorf("CQL error %#x: %w", reply.Code(), err)
}

// cqlTable is a workload.RowStore. Rows share partitions, so that pages end inside those too.
type cqlTable struct {
	*cqlLink
	name string
}

func createCQLTable(name string) string {
	return fmt.Sprintf("CREATE TABLE %s (p text, k text, %s text, PRIMARY KEY (p, k))", name, strings.Join(workload.Columns, " text, "))
}

func partitionOf(row string) string { return row[len(row)-1:] }

func (t cqlTable) Change(ctx context.Context, change workload.RowChange) error {
	statement, values := "DELETE FROM "+t.name+" USING TIMESTAMP ?", []any{change.Timestamp}
	if change.Value != "" {
		statement = fmt.Sprintf("UPDATE %s USING TIMESTAMP ? SET %s = ?", t.name, strings.Join(change.Columns, " = ?, "))
		values = append(values, slices.Repeat([]any{change.Value}, len(change.Columns))...)
	} else if len(change.Columns) < len(workload.Columns) {
		statement = fmt.Sprintf("DELETE %s FROM %s USING TIMESTAMP ?", strings.Join(change.Columns, ", "), t.name)
	}
	return t.send(client.ErrUnknownOutcome, func(s *gocql.Session) error {
		return s.Query(statement+" WHERE p = ? AND k = ?", append(values, partitionOf(change.Row), change.Row)...).ExecContext(ctx)
	})
}

func (t cqlTable) Read(ctx context.Context, row string) (workload.Row, error) {
	rows, err := t.selectRows(ctx, " WHERE p = ? AND k = ?", partitionOf(row), row)
	if len(rows) == 0 {
		return workload.Row{}, err
	}
	return rows[0], err
}

func (t cqlTable) Scan(ctx context.Context) ([]workload.Row, error) { return t.selectRows(ctx, "") }

func (t cqlTable) selectRows(ctx context.Context, where string, values ...any) (rows []workload.Row, err error) {
	err = t.send(client.ErrUnavailable, func(s *gocql.Session) error {
		found, err := s.Query("SELECT * FROM "+t.name+where, values...).PageSize(12).IterContext(ctx).SliceMap()
		for _, columns := range found {
			row := workload.Row{Key: columns["k"].(string), Cells: map[string]string{}}
			for _, column := range workload.Columns {
				if value := columns[column].(string); value != "" {
					row.Cells[column] = value
				}
			}
			rows = append(rows, row)
		}
		return err
	})
	return rows, err
}
