//go:build netns

package machines

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/harness"
	"dynring/test/security"
)

// doors are a user's clients of one cluster, over all three protocols.
type doors struct {
	http *client.Client
	cql  *gocql.Session
	zk   *zk.Conn
}

// installBare spares a test the building and unpacking of a package.
func installBare(s *site) {
	dynd, err := harness.Binary("dynd")
	require.NoError(s.t, err)
	script(s.t, `cp "$1/dynd" "$1/dynctl" "$2"`, filepath.Dir(dynd), s.standIns)
	unit := fmt.Sprintf("ExecStart=%s/dynd --config=/etc/dynring/dynd.yaml\nUser=root\n", s.standIns)
	for _, m := range s.machines {
		script(s.t, `printf %s "$2" | "$1" sh -ec 'mkdir -p /etc/dynring "$0"; cat > "$0/dynring.service"' /etc/systemd/system/multi-user.target.wants`,
			filepath.Join(s.standIns, "enter-"+m.Name), unit)
	}
	s.run("cd ~")
}

// startSecured sets a cluster up from a folder of its own, and points the shell's dynctl at it.
func startSecured(s *site, folder string, hosts []string) {
	s.run(fmt.Sprintf(`dynctl setup %[1]s %[2]s
		for host in %[2]s; do
			tar -C %[1]s/nodes/$host -c . | ssh root@$host 'tar -C /etc/dynring -x && systemctl restart dynring'
		done
		export DYNRING_ADDR=%[3]s DYNRING_CA=%[1]s/ca.pem DYNRING_PASSWORD_FILE=%[1]s/admin-password`,
		folder, strings.Join(hosts, " "), strings.Join(hosts, ",")))
	admin := httpAs(s, folder, hosts, "admin", folder+"/admin-password")
	require.NoError(s.t, harness.Await(func() error {
		status, err := admin.Status(s.t.Context())
		if err == nil && (!status.Settled || len(status.Nodes) < len(hosts)) {
			err = fmt.Errorf("not settled: %+v", status)
		}
		return err
	}))
	for _, host := range hosts {
		s.run(`dynctl --addr ` + host + ` ready --wait 5m`)
	}
}

func httpAs(s *site, folder string, hosts []string, user, passwordFile string) *client.Client {
	db, err := client.New(client.Config{Addrs: hosts, User: user, Password: s.file(passwordFile), CA: []byte(s.file(folder + "/ca.pem"))})
	require.NoError(s.t, err)
	s.t.Cleanup(db.Close)
	return db
}

func doorsOfShop(s *site, folder, host string) doors {
	t, password := s.t, s.file("shop-password")
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	require.True(t, trust.RootCAs.AppendCertsFromPEM([]byte(s.file(folder+"/ca.pem"))))
	config := gocql.NewCluster(host)
	config.Authenticator, config.Timeout = gocql.PasswordAuthenticator{Username: "shop", Password: password}, harness.Patience
	config.SslOpts = &gocql.SslOptions{Config: &tls.Config{RootCAs: trust.RootCAs, ServerName: host}, EnableHostVerification: true}
	config.HostFilter, config.ConnectTimeout = gocql.WhiteListHostFilter(host), harness.Patience
	session, err := config.CreateSession()
	require.NoError(t, err)
	t.Cleanup(session.Close)
	target := security.Target{TLS: trust, Addr: func(string) string { return net.JoinHostPort(host, "2181") }}
	return doors{httpAs(s, folder, []string{host}, "shop", "shop-password"), session, target.ZooKeeper(t, "shop", password)}
}

// A ledger is numbered entries that are written in order, each once.
type ledger struct {
	write func(d doors, key, value string) error
	read  func(d doors, key string) (any, error) // the value, with all that is kept beside it
}

func ledgers(t *testing.T) map[string]ledger {
	ctx := t.Context()
	return map[string]ledger{
		"keys": {
			func(d doors, key, value string) error {
				_, err := d.http.Put(ctx, "carts", key, []byte(value), client.WriteOptions{TTL: time.Hour})
				return err
			},
			func(d doors, key string) (any, error) {
				object, err := d.http.Get(ctx, "carts", key, client.ReadOptions{})
				return object.Values, err
			},
		},
		"cells": {
			func(d doors, key, value string) error {
				_, err := d.http.PutCell(ctx, "pages", key, "text:", []byte(value), client.PutCellOptions{TTL: time.Hour})
				return err
			},
			func(d doors, key string) (any, error) {
				return d.http.GetCell(ctx, "pages", key, "text:", client.CellOptions{})
			},
		},
		"rows": {
			func(d doors, key, value string) error {
				return d.cql.Query("INSERT INTO shop.orders (k, v, place) VALUES (?, ?, {town: 'Oslo'})", key, value).Exec()
			},
			func(d doors, key string) (any, error) {
				row := map[string]any{}
				return row, d.cql.Query("SELECT v, place, writetime(v) FROM shop.orders WHERE k = ?", key).MapScan(row)
			},
		},
		"znodes": {
			func(d doors, key, value string) error {
				_, err := d.zk.Create("/shop/"+key, []byte(value), 0, zk.AuthACL(zk.PermAll))
				return err
			},
			func(d doors, key string) (any, error) {
				value, _, err := d.zk.Get("/shop/" + key)
				if err != nil {
					return nil, err
				}
				acl, stat, err := d.zk.GetACL("/shop/" + key)
				return []any{value, acl, stat}, err
			},
		},
	}
}

// keepWriting adds to every ledger until stop, and counts the entries that are acknowledged.
func keepWriting(t *testing.T, d doors) (written map[string]*atomic.Int64, stop func()) {
	written = map[string]*atomic.Int64{}
	var stopped atomic.Bool
	var writers sync.WaitGroup
	for name, l := range ledgers(t) {
		count := new(atomic.Int64)
		written[name] = count
		writers.Go(func() {
			for ; !stopped.Load(); count.Add(1) {
				if err := l.write(d, fmt.Sprint(count.Load()), strings.Repeat(fmt.Sprint(count.Load()), 100)); err != nil {
					t.Errorf("%s: %v", name, err)
					return
				}
				time.Sleep(2 * time.Millisecond)
			}
		})
	}
	stop = func() { stopped.Store(true); writers.Wait() }
	t.Cleanup(stop)
	return written, stop
}

func TestThreeNodesUnderLoadWithOneDownAreRestoredToFive(t *testing.T) {
	var hosts []string
	for _, name := range []string{"old1", "old2", "old3", "new1", "new2", "new3", "new4", "new5"} {
		hosts = append(hosts, name+".example.com")
	}
	s, manual := newSite(t, hosts...), readManual(t, "docs/backup.md")
	installBare(s)
	startSecured(s, "old", hosts[:3])
	s.run(`dynctl user add shop > shop-password
		dynctl user grant shop admin bucket:carts table:pages 'table:shop.*' znode:/shop
		dynctl table create pages text`)
	s.service(s.machines[0]).Kill() // the first in --addr
	s.run(`until dynctl config set app/limit 7; do sleep 0.1; done`)

	old := doorsOfShop(s, "old", hosts[1])
	for _, statement := range []string{
		"CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}",
		"CREATE TYPE shop.address (town text)",
		"CREATE TABLE shop.orders (k text PRIMARY KEY, v text, place frozen<address>)",
	} {
		require.NoError(t, old.cql.Query(statement).Exec())
	}
	create := func(d doors, path string, flags int32) string {
		created, err := d.zk.Create(path, nil, flags, zk.WorldACL(zk.PermAll))
		require.NoError(t, err)
		return created
	}
	create(old, "/shop", 0)
	create(old, "/shop/alive", zk.FlagEphemeral)
	create(old, "/shop/queue", 0)
	require.Equal(t, "/shop/queue/0000000000", create(old, "/shop/queue/", zk.FlagSequence))

	written, stop := keepWriting(t, old)
	before := map[string]int64{}
	for _, count := range written {
		require.Eventually(t, func() bool { return count.Load() >= 100 || t.Failed() }, harness.Patience, 10*time.Millisecond)
	}
	for name, count := range written {
		before[name] = count.Load()
	}
	t.Log(s.follow(manual, "Taking a backup"))
	stop()
	_, lastStat, err := old.zk.Exists(create(old, "/shop/late", 0))
	require.NoError(t, err)

	startSecured(s, "new", hosts[3:])
	requireBadCopiesRefused(s)
	t.Log(s.follow(manual, "Restoring"))
	restored := doorsOfShop(s, "new", hosts[7])
	_, err = restored.zk.Sync("/shop")
	require.NoError(t, err)
	for name, l := range ledgers(t) {
		for i := range before[name] {
			want, err := l.read(old, fmt.Sprint(i))
			require.NoError(t, err)
			got, err := l.read(restored, fmt.Sprint(i))
			require.NoError(t, err, "%s %d", name, i)
			require.Equal(t, want, got, "%s %d", name, i)
		}
	}
	require.Equal(t, "7", strings.TrimSpace(s.run(`dynctl config get app/limit`)))
	alive, _, err := restored.zk.Exists("/shop/alive")
	require.NoError(t, err)
	require.False(t, alive)
	require.Equal(t, "/shop/queue/0000000001", create(restored, "/shop/queue/", zk.FlagSequence))
	_, stat, err := restored.zk.Exists("/shop/queue")
	require.NoError(t, err)
	require.Greater(t, stat.Pzxid, lastStat.Czxid)
	require.Contains(t, s.run(`dynctl restore backups/monday || echo exit $?`), "restored to this cluster already")
}

func requireBadCopiesRefused(s *site) {
	for harm, cause := range map[string]string{
		`printf damage | dd of=data-000001 bs=1 seek=5000 conv=notrunc status=none`: "data-000001 is damaged at byte",
		`truncate -s -1 data-000001`: "data-000001 is cut short",
		`rm data-000001`:             "data-000001 is missing",
		`rm manifest`:                "the backup is unfinished",
	} {
		printed := s.run(`rm -rf copy; cp -a backups/monday copy; (cd copy; ` + harm + `); dynctl restore copy || echo exit $?`)
		require.Contains(s.t, printed, cause)
		require.Contains(s.t, printed, "exit 1")
	}
	require.Empty(s.t, strings.TrimSpace(s.run(`dynctl list; dynctl config list`)))
}
