package harness

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"time"
)

// DialZooKeeper connects to a ZooKeeper port of this cluster, with TLS if it is Secure. It
// fits go-zookeeper's WithDialer.
func (c *Cluster) DialZooKeeper(network, address string, timeout time.Duration) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: timeout}
	if c.Credentials != nil {
		return (&tls.Dialer{NetDialer: dialer, Config: c.Credentials.TLS}).Dial(network, address)
	}
	return dialer.Dial(network, address)
}

// Word returns the node's answer to one of ZooKeeper's four-letter words.
func (n *Node) Word(word string) (string, error) {
	conn, err := n.cluster.DialZooKeeper("tcp", n.Addr("zookeeper"), Patience)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(Patience)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, word); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

// AwaitCoordination waits until the node is in step with a ZAB leader.
func (n *Node) AwaitCoordination() error {
	return Await(func() error {
		answer, err := n.Word("isro")
		if err == nil && answer != "rw" {
			err = fmt.Errorf("%s has no ZAB leader", n.Name)
		}
		return err
	})
}
