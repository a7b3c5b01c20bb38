//go:build netns

package machines

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/stretchr/testify/require"

	"dynring/client"
)

// A roundTrip writes a value and reads it back, through a client that knows every node and is
// told nothing of restarts.
type roundTrip func(key, value string) (read string, err error)

// startLoad keeps each client busy. stop returns how many requests they made.
func startLoad(t *testing.T, clients []roundTrip) (stop func() int64) {
	ctx, cancel := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	var requests atomic.Int64
	t.Cleanup(workers.Wait)
	for worker, try := range clients {
		workers.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				value := strings.Repeat(fmt.Sprint(i), 100)
				if read, err := try(fmt.Sprint(worker, "-", i%100), value); err != nil || read != value {
					t.Errorf("client %d at %s wrote %.10q and read %.10q: %v", worker, time.Now().Format("15:04:05.000"), value, read, err)
					return
				}
				requests.Add(2)
				time.Sleep(time.Duration(worker) * time.Millisecond)
			}
		})
	}
	return func() int64 {
		cancel()
		workers.Wait()
		require.False(t, t.Failed())
		return requests.Load()
	}
}

// httpClients returns two that start at each node.
func httpClients(t *testing.T, hosts []string, config client.Config) (clients []roundTrip) {
	for i := range 2 * len(hosts) {
		config.Addrs = slices.Concat(hosts[i%len(hosts):], hosts[:i%len(hosts)])
		db, err := client.New(config)
		require.NoError(t, err)
		t.Cleanup(db.Close)
		clients = append(clients, func(key, value string) (string, error) {
			ctx := context.Background()
			if _, err := db.Put(ctx, "carts", key, []byte(value), client.WriteOptions{}); err != nil {
				return "", err
			}
			object, err := db.Get(ctx, "carts", key, client.ReadOptions{})
			if err != nil {
				return "", err
			}
			return string(object.Values[0].Data), nil
		})
	}
	return clients
}

// cqlClient has the driver's own means of going on to another node, and no others.
func cqlClient(t *testing.T, s *site, hosts []string, trust *tls.Config) roundTrip {
	connect := func(user, passwordFile string) *gocql.Session {
		config := gocql.NewCluster(hosts...)
		config.Authenticator = gocql.PasswordAuthenticator{Username: user, Password: s.file(passwordFile)}
		config.SslOpts = &gocql.SslOptions{Config: &tls.Config{RootCAs: trust.RootCAs, ServerName: "localhost"}, EnableHostVerification: true}
		config.DefaultIdempotence, config.RetryPolicy = true, &gocql.SimpleRetryPolicy{NumRetries: 2}
		// The restarts follow each other far sooner than the minute after which it looks for a lost node.
		config.ReconnectInterval = 100 * time.Millisecond
		session, err := config.CreateSession()
		require.NoError(t, err)
		// gocql's Close can wait for ever if the driver is just then reconnecting.
		t.Cleanup(func() { go session.Close() })
		return session
	}
	admin := connect("admin", "cluster/admin-password")
	require.NoError(t, admin.Query("CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}").Exec())
	require.NoError(t, admin.Query("CREATE TABLE shop.orders (k text PRIMARY KEY, v text)").Exec())
	admin.Close()
	shop := connect("shop", "shop-password")
	return func(key, value string) (read string, err error) {
		if err = shop.Query("INSERT INTO shop.orders (k, v) VALUES (?, ?)", key, value).Exec(); err == nil {
			err = shop.Query("SELECT v FROM shop.orders WHERE k = ?", key).Scan(&read)
		}
		return read, err
	}
}
