// Command discovery announces an instance of a service and follows the others, with an
// unmodified ZooKeeper client. An instance that dies drops out when its session expires.
//
//	go run ./examples/discovery -instance 10.0.0.1:8080
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
)

const service = "/web"

func main() {
	servers := flag.String("zookeeper", "127.0.0.1:2181", "nodes, as HOST:PORT,...")
	instance := flag.String("instance", fmt.Sprint("pid", os.Getpid()), "the address to announce")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := serve(ctx, strings.Split(*servers, ","), *instance, os.Stdout)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, servers []string, instance string, out io.Writer) error {
	conn, _, err := zk.Connect(servers, 10*time.Second, zk.WithLogInfo(false))
	if err != nil {
		return err
	}
	defer conn.Close() // ends the session, and so withdraws the instance at once
	for ctx.Err() == nil {
		instances, changed, err := announce(conn, instance)
		if err != nil {
			log.Print(err) // The client reconnects by itself.
			time.Sleep(time.Second)
			continue
		}
		slices.Sort(instances)
		fmt.Fprintln(out, "instances:", strings.Join(instances, " "))
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
	return nil
}

// announce runs before every look at the list, since an expired session takes its znode along.
func announce(conn *zk.Conn, instance string) ([]string, <-chan zk.Event, error) {
	open := zk.WorldACL(zk.PermAll)
	if _, err := conn.Create(service, nil, zk.FlagPersistent, open); err != nil && !errors.Is(err, zk.ErrNodeExists) {
		return nil, nil, err
	}
	if _, err := conn.Create(service+"/"+instance, nil, zk.FlagEphemeral, open); err != nil && !errors.Is(err, zk.ErrNodeExists) {
		return nil, nil, err
	}
	instances, _, changed, err := conn.ChildrenW(service)
	return instances, changed, err
}
