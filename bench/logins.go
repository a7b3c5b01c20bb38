package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"dynring/api/wire"
	"dynring/client"
	"dynring/test/harness"
)

const (
	loginPassword = "a password for the benchmark"
	loginClients  = 64
	loginTurn     = 250 * time.Millisecond
)

// logins keeps two clusters running and loads them in short turns, since a difference of a few
// percent is lost between longer runs. Neither uses TLS, so they differ only in the login.
func (b *bench) logins() error {
	dir, err := os.MkdirTemp("", "dynring-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // a temporary folder
	passwordFile := filepath.Join(dir, "password")
	if err := os.WriteFile(passwordFile, []byte(loginPassword), 0o600); err != nil {
		return err
	}
	return b.withUser(harness.Options{}, "", func(open loader) error {
		return b.withUser(harness.Options{Flags: []string{"--admin-password-file=" + passwordFile}}, loginPassword, func(secured loader) error {
			for _, m := range []mix{writes, reads} {
				var ratios []float64
				var rates [2][]float64
				for turn := range b.rounds * int(b.duration/loginTurn) {
					for _, side := range [2]int{turn % 2, 1 - turn%2} {
						f, err := [2]loader{open, secured}[side](m)
						if err != nil {
							return err
						}
						if f.Errors > 0 {
							return fmt.Errorf("%.0f requests failed", f.Errors)
						}
						rates[side] = append(rates[side], f.OpsPerSecond)
					}
					ratios = append(ratios, rates[1][turn]/rates[0][turn])
				}
				fmt.Fprintf(b.out, "%s: %.0f/s open, %.0f/s with a login; medians of %d turns\n", m.name, median(rates[0]), median(rates[1]), len(ratios))
				b.atLeast(m.name+": throughput, with a login / open", median(ratios), 0.95)
			}
			return nil
		})
	})
}

// A loader puts a cluster under one turn of load.
type loader func(mix) (figures, error)

// withUser lends use a cluster's load. With a password, it comes from a user whose last grant is the one needed.
func (b *bench) withUser(o harness.Options, password string, use func(loader) error) error {
	return b.withLayout(o, func(c *harness.Cluster) error {
		if err := c.Start(); err != nil {
			return err
		}
		ctx, value := context.Background(), make([]byte, 1000)
		admin, err := client.New(client.Config{Addrs: c.Addrs("http"), Password: password})
		if err != nil {
			return err
		}
		defer admin.Close()
		user := wire.UserChange{Password: new(loginPassword)}
		for i := range 20 {
			user.Grant = append(user.Grant, wire.Permit{Right: "write", On: fmt.Sprint("bucket:b", i)})
		}
		if err := harness.Await(func() error { _, err := admin.AddUser(ctx, "app", user); return err }); err != nil {
			return err
		}
		var nodes []*client.Client
		for _, address := range c.Addrs("http") {
			db, err := client.New(client.Config{Addrs: []string{address}, User: "app", Password: password})
			if err != nil {
				return err
			}
			defer db.Close()
			nodes = append(nodes, db)
		}
		return use(func(m mix) (figures, error) {
			return closedLoop(c, loginClients, loginTurn, func(i, turn int) (err error) {
				if db := nodes[i%len(nodes)]; m == reads {
					_, err = db.Get(ctx, "b19", strconv.Itoa(i*10+turn%10), client.ReadOptions{})
				} else {
					_, err = db.Put(ctx, "b19", strconv.Itoa(i*10+turn%10), value, client.WriteOptions{})
				}
				return err
			})
		})
	})
}
