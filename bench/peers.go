package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"dynring/test/harness"
)

// withPeer lends use three servers of another kind, in the places of a cluster's nodes.
func (b *bench) withPeer(p protocol, command func(c *harness.Cluster, i int) []string, use func(*harness.Cluster) error) error {
	return b.withLayout(harness.Options{}, func(c *harness.Cluster) (err error) {
		for i, n := range c.Nodes {
			args := command(c, i)
			if n.Process, err = harness.StartProcess(harness.Command(args[0], args[1:]...), n.DataDir+".log"); err != nil {
				return err
			}
		}
		err = harness.Await(func() error {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			stores, err := p.connect(ctx, c, "ready", len(c.Nodes))
			for i := 0; i < len(stores) && err == nil; i++ {
				err = stores[i].put(0, []byte("yes"))
			}
			return err
		})
		if err != nil {
			return err
		}
		return use(c)
	})
}

// withBare lends use the yardstick's bare replicas, which listen only on 127.0.0.1.
func (b *bench) withBare(use func(*harness.Cluster) error) error {
	program, err := b.build("bare")
	if err != nil {
		return err
	}
	port := 25_000 + 20*rand.IntN(300)
	return b.withPeer(overHTTP, func(c *harness.Cluster, i int) []string {
		n := c.Nodes[i]
		n.IP, n.Ports["http"] = netip.MustParseAddr("127.0.0.1"), port+i
		return []string{program, "-node", strconv.Itoa(i), "-port", strconv.Itoa(port), "-dir", n.DataDir}
	}, use)
}

// withEtcd lends use Debian's etcd-server.
func (b *bench) withEtcd(use func(*harness.Cluster) error) error {
	return b.withPeer(overEtcd, func(c *harness.Cluster, i int) []string {
		var members []string
		for _, n := range c.Nodes {
			members = append(members, n.Name+"=http://"+n.Addr("peer"))
		}
		n := c.Nodes[i]
		n.Ports["etcd"] = n.Ports["http"]
		clients, peers := "http://"+n.Addr("etcd"), "http://"+n.Addr("peer")
		return []string{
			"etcd", "--name", n.Name, "--data-dir", n.DataDir, "--initial-cluster", strings.Join(members, ","),
			"--listen-client-urls", clients, "--advertise-client-urls", clients, "--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers,
		}
	}, use)
}

var overEtcd = protocol{"etcd", 1, connectEtcd}

// connectEtcd makes etcd's two gRPC calls by itself, which spares the module etcd's client and all that needs.
func connectEtcd(ctx context.Context, c *harness.Cluster, set string, clients int) ([]store, error) {
	transport := &http.Transport{Protocols: new(http.Protocols), MaxConnsPerHost: 1}
	transport.Protocols.SetUnencryptedHTTP2(true)
	context.AfterFunc(ctx, transport.CloseIdleConnections)
	return eachClient(c, clients, func(n *harness.Node) (store, error) {
		call := func(method string, fields ...[]byte) ([]byte, error) {
			const headSize = 5
			message := make([]byte, headSize)
			for i, field := range fields {
				message = protowire.AppendBytes(protowire.AppendTag(message, protowire.Number(i+1), protowire.BytesType), field)
			}
			binary.BigEndian.PutUint32(message[1:], uint32(len(message)-headSize))
			reply, err := (&http.Client{Transport: transport}).Post("http://"+n.Addr("etcd")+"/etcdserverpb.KV/"+method, "application/grpc", bytes.NewReader(message))
			if err != nil {
				return nil, err
			}
			defer reply.Body.Close()
			body, err := io.ReadAll(reply.Body)
			if err != nil || reply.Trailer.Get("Grpc-Status") != "0" {
				return nil, cmp.Or(err, fmt.Errorf("etcd refused: %v %v", reply.Header, reply.Trailer))
			}
			return body[headSize:], nil
		}
		return store{
			put: func(key int, value []byte) error {
				_, err := call("Put", []byte(set+keyName(key)), value)
				return err
			},
			get: func(key int) (int, error) {
				const firstPair, itsValue = 2, 5
				reply, err := call("Range", []byte(set+keyName(key)))
				return len(protoField(protoField(reply, firstPair), itsValue)), err
			},
		}, nil
	})
}

// protoField returns the bytes of a message's field, or nil.
func protoField(message []byte, wanted protowire.Number) []byte {
	for {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if number == wanted {
			field, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			return field
		}
		message = message[size:]
	}
}
