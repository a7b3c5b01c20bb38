package harness

import (
	"errors"
	"io"
	"log"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/go-zookeeper/zk"

	"dynring/client"
)

// Client returns a Go client that asks only this node, as admin where that is needed.
func (n *Node) Client() (*client.Client, error) { return client.New(n.ClientConfig()) }

// ClientConfig returns the settings of Client.
func (n *Node) ClientConfig() client.Config {
	config := client.Config{Addrs: []string{n.Addr("http")}, Timeout: Patience}
	if credentials := n.cluster.Credentials; credentials != nil {
		config.Password, config.CA = credentials.Password, credentials.CA
	}
	return config
}

// CQL returns gocql's settings for a session that starts at this node, as admin where that is needed.
func (n *Node) CQL() *gocql.ClusterConfig {
	config := gocql.NewCluster(n.Addr("cql"))
	config.Timeout, config.ConnectTimeout = Patience, Patience
	if credentials := n.cluster.Credentials; credentials != nil {
		config.Authenticator = gocql.PasswordAuthenticator{Username: "admin", Password: credentials.Password}
		config.SslOpts = &gocql.SslOptions{Config: credentials.TLS.Clone(), EnableHostVerification: true}
	}
	return config
}

// ZooKeeper opens a go-zookeeper session on this node, as admin where that is needed. The
// session is as long as the node grants, so that a busy machine does not end it.
func (n *Node) ZooKeeper() (*zk.Conn, error) {
	conn, _, err := zk.Connect([]string{n.Addr("zookeeper")}, time.Hour,
		zk.WithDialer(n.cluster.DialZooKeeper), zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return nil, err
	}
	err = Await(func() error {
		if conn.State() != zk.StateHasSession {
			return errors.New(n.Name + " grants no ZooKeeper session")
		}
		if credentials := n.cluster.Credentials; credentials != nil {
			return conn.AddAuth("digest", []byte("admin:"+credentials.Password))
		}
		return nil
	})
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}
