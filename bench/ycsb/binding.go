package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/gocql/gocql"
	"github.com/magiconair/properties"
	_ "github.com/pingcap/go-ycsb/db/cassandra" // registers "cassandra"
	"github.com/pingcap/go-ycsb/pkg/ycsb"
)

const (
	keyspace = "ycsb"
	fields   = 10
)

// binding is go-ycsb's, which has no scan and takes a missing record for a success.
type binding struct {
	ycsb.DB
	session *gocql.Session
}

func connect(p *properties.Properties) (ycsb.DB, error) {
	cluster := gocql.NewCluster(strings.Split(*addrs, ",")...)
	cluster.Timeout = 30 * time.Second // as the binding has it
	session, err := cluster.CreateSession()
	if err != nil {
		return nil, err
	}
	err = session.Query("CREATE KEYSPACE IF NOT EXISTS " + keyspace + " WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}").Exec()
	if err != nil {
		return nil, err
	}
	db, err := ycsb.GetDBCreator("cassandra").Create(p)
	return binding{db, session}, err
}

func (b binding) Read(ctx context.Context, table, key string, names []string) (map[string][]byte, error) {
	record, err := b.DB.Read(ctx, table, key, names)
	if err == nil && len(record) != fields {
		err = fmt.Errorf("%s has %d fields", key, len(record))
	}
	return record, err
}

// Scan sends the query of YCSB's own binding, in Java. The generator ignores the records.
func (b binding) Scan(_ context.Context, table, start string, count int, _ []string) ([]map[string][]byte, error) {
	rows := b.session.Query("SELECT * FROM "+keyspace+"."+table+" WHERE token(ycsb_key) >= token(?) LIMIT ?", start, count).Iter()
	values := make([]any, 1+fields)
	for i := range values {
		values[i] = new([]byte)
	}
	seen := 0
	for rows.Scan(values...) {
		seen++
	}
	if err := rows.Close(); err != nil || seen > 0 && seen <= count {
		return nil, err
	}
	return nil, fmt.Errorf("a scan of %d records from %s gave %d", count, start, seen)
}
