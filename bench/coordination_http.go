package main

import (
	"context"
	"fmt"
	"time"

	"dynring/client"
	"dynring/test/harness"
)

// An operation is what each of some clients does in a closed loop, under a name of its own.
type operation struct {
	name    string
	clients int
	do      func(ctx context.Context, db *client.Client, own string) error
}

func setConfig(ctx context.Context, db *client.Client, own string) error {
	_, err := db.SetConfig(ctx, own, make([]byte, 1000), client.Conditions{})
	return err
}

func getConfig(ctx context.Context, db *client.Client, own string) error {
	_, err := db.GetConfig(ctx, own)
	return err
}

func lockAndRelease(ctx context.Context, db *client.Client, name string) error {
	lease, err := db.Acquire(ctx, name, client.LockOptions{Wait: time.Minute})
	if err != nil {
		return err
	}
	return db.Release(ctx, lease)
}

var operations = []operation{
	{"config set", 64, setConfig},
	{"config get", 64, getConfig},
	{"lock and release", 64, lockAndRelease},
	{"lock and release, all one lock", 64, func(ctx context.Context, db *client.Client, _ string) error { return lockAndRelease(ctx, db, "shared") }},
	{"config set, one client", 1, setConfig},
	{"config get, one client", 1, getConfig},
	{"lock and release, one client", 1, lockAndRelease},
}

func (b *bench) coordinationOverHTTP() error {
	var names []mix
	for _, o := range operations {
		names = append(names, mix{name: o.name})
	}
	_, err := b.compare([]contender{{"dynring", func([]mix, ...string) (all []figures, err error) {
		err = b.withCluster(harness.Options{}, func(c *harness.Cluster) error {
			for _, o := range operations {
				f, err := b.drive(c, o)
				if err != nil {
					return fmt.Errorf("%s: %w", o.name, err)
				}
				all = append(all, f)
			}
			return nil
		})
		return all, err
	}}}, names)
	return err
}

// drive spreads the clients over the nodes. The yardstick knows neither locks nor configuration.
func (b *bench) drive(c *harness.Cluster, o operation) (figures, error) {
	var nodes []*client.Client
	for _, n := range c.Nodes {
		db, err := client.New(client.Config{Addrs: []string{n.Addr("http")}})
		if err == nil {
			err = n.AwaitCoordination()
		}
		if err != nil {
			return figures{}, err
		}
		defer db.Close()
		nodes = append(nodes, db)
	}
	// A lone client visits all nodes, or the figure would depend on which one leads.
	return closedLoop(c, o.clients, b.duration, func(i, turn int) error {
		return o.do(context.Background(), nodes[(i+turn)%len(nodes)], fmt.Sprint("client", i))
	})
}
