//go:build netns

package machines

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/harness"
	"dynring/test/security"
)

func TestTheSecurityManualWordForWord(t *testing.T) {
	hosts := []string{"db1.example.com", "db2.example.com", "db3.example.com"}
	s, manual := newSite(t, hosts...), readManual(t, "security.md")

	printed := s.follow(manual, "Setting up three machines")
	for _, host := range hosts {
		require.Regexp(t, host+` .*active`, printed)
	}
	s.follow(manual, "Users and rights")
	require.Regexp(t, `anonymous +admin +znode:/kafka`, s.follow(manual, "ZooKeeper"))
	s.follow(manual, "Profiles")
	require.NotEmpty(t, s.file("cpu.pprof"))

	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	require.True(t, trust.RootCAs.AppendCertsFromPEM([]byte(s.file("cluster/ca.pem"))))
	target := func(host string) security.Target {
		return security.Target{TLS: trust, AdminPassword: s.file("cluster/admin-password"), Addr: func(port string) string {
			return net.JoinHostPort(host, map[string]string{"http": "7070", "peer": "7071", "gossip": "7072", "cql": "9042", "zookeeper": "2181"}[port])
		}}
	}
	for _, host := range hosts {
		security.RequireClosedToStrangers(t, target(host))
	}

	// A session that stays with one node lives through everything below.
	session := target(hosts[0]).ZooKeeper(t, "shop", s.file("shop-password"))
	_, err := session.Create("/shop", nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
	require.NoError(t, err)
	load := startLoad(t, hosts, client.Config{User: "shop", Password: s.file("shop-password"), CA: []byte(s.file("cluster/ca.pem"))})

	t.Log("restarting")
	s.follow(manual, "Restarting node by node")
	t.Log("changing the secret")
	oldSecret := s.file("cluster/secret")
	s.follow(manual, "Changing the cluster secret")
	require.NotEqual(t, oldSecret, s.file("cluster/secret"))

	t.Log("renewing certificates")
	before, process := servedCertificates(t, target(hosts[1])), s.service(s.machines[1])
	s.follow(manual, "Renewing certificates")
	require.Eventually(t, func() bool {
		after := servedCertificates(t, target(hosts[1]))
		return after[0] != before[0] && after[1] == after[0] && after[2] == after[0]
	}, harness.Patience, 100*time.Millisecond)
	require.True(t, process.Running())

	t.Logf("%d requests, of which none failed", load())
	require.NoError(t, harness.Await(func() error { _, _, err := session.Get("/shop"); return err }))

	// A node that has only the old secret is a stranger now.
	s.run(`ssh root@db3.example.com 'echo ` + oldSecret + ` | tee /etc/dynring/secret > /etc/dynring/second-secret'; restart db3.example.com
		until dynctl --addr db3.example.com status; do sleep 0.1; done`)
	require.Contains(t, s.run(`dynctl --addr db3.example.com get carts alice || echo refused`), "refused")
	require.Contains(t, s.run(`dynctl --addr db1.example.com get carts alice`), `["book"]`)

	for _, m := range s.machines {
		for _, secret := range []string{oldSecret, s.file("cluster/secret"), s.file("cluster/admin-password"), s.file("shop-password"), "pbkdf2"} {
			require.NotContains(t, s.service(m).Log(), secret)
		}
	}
}

// servedCertificates returns the serial numbers on the three client ports.
func servedCertificates(t *testing.T, target security.Target) (serials []string) {
	for _, port := range []string{"http", "cql", "zookeeper"} {
		conn, err := tls.Dial("tcp", target.Addr(port), target.TLS)
		require.NoError(t, err)
		serials = append(serials, conn.ConnectionState().PeerCertificates[0].SerialNumber.String())
		require.NoError(t, conn.Close())
	}
	return serials
}

// startLoad has clients that know every node, and are told nothing of restarts, write and read
// back. stop returns how many requests they made.
func startLoad(t *testing.T, hosts []string, config client.Config) (stop func() int64) {
	ctx, cancel := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	var requests atomic.Int64
	t.Cleanup(workers.Wait)
	for worker := range 2 * len(hosts) {
		first := worker % len(hosts)
		config.Addrs = append(hosts[first:len(hosts):len(hosts)], hosts[:first]...)
		db, err := client.New(config)
		require.NoError(t, err)
		workers.Go(func() {
			defer db.Close()
			for i := 0; ctx.Err() == nil; i++ {
				if err := writeAndRead(db, fmt.Sprint(worker, "-", i%100), strings.Repeat(fmt.Sprint(i), 100)); err != nil {
					t.Errorf("at %s: %v", time.Now().Format(time.TimeOnly+".000"), err)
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

func writeAndRead(db *client.Client, key, value string) error {
	ctx := context.Background()
	if _, err := db.Put(ctx, "carts", key, []byte(value), client.WriteOptions{}); err != nil {
		return err
	}
	object, err := db.Get(ctx, "carts", key, client.ReadOptions{})
	if err == nil && (len(object.Values) != 1 || string(object.Values[0].Data) != value) {
		err = errors.New("a read did not see the write before it")
	}
	return err
}
