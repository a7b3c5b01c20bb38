//go:build netns

package machines

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/harness"
	"dynring/test/security"
)

// followSecurityManual goes on from a cluster that has been deployed. It calls alsoUnderLoad while clients are at work.
func followSecurityManual(s *site, hosts []string, alsoUnderLoad func()) {
	t, manual := s.t, readManual(s.t, "docs/security.md")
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
	stopLoad := startLoad(t, append(
		httpClients(t, hosts, client.Config{User: "shop", Password: s.file("shop-password"), CA: []byte(s.file("cluster/ca.pem"))}),
		cqlClient(t, s, hosts, trust)))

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

	alsoUnderLoad()
	t.Logf("%d requests, of which none failed", stopLoad())
	require.NoError(t, harness.Await(func() error { _, _, err := session.Get("/shop"); return err }))

	// A node that has only the old secret is a stranger now.
	s.run(`ssh root@db3.example.com 'echo ` + oldSecret + ` | tee /etc/dynring/secret > /etc/dynring/second-secret'; restart db3.example.com
		until dynctl --addr db3.example.com status; do sleep 0.1; done`)
	require.Contains(t, s.run(`dynctl --addr db3.example.com get carts alice || echo refused`), "refused")
	require.Contains(t, s.run(`dynctl --addr db1.example.com get carts alice`), `["book"]`)

	// This also gives that node the right secret again.
	oldPassword := s.file("cluster/admin-password")
	s.follow(manual, "Changing the password of admin")
	require.Contains(t, s.run(`dynctl --addr db3.example.com get carts alice`), `["book"]`)
	require.Contains(t, s.run(`DYNRING_PASSWORD='`+oldPassword+`' dynctl --password-file= status || true`), "is wrong")

	for _, m := range s.machines {
		for _, secret := range []string{oldSecret, oldPassword, s.file("cluster/secret"), s.file("cluster/admin-password"), s.file("shop-password"), "pbkdf2"} {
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
