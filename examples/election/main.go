// Command election lets one of several processes lead. Run it in a few terminals, and end the
// one that leads.
//
//	go run ./examples/election -name ada
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"
	"time"

	"dynring/client"
)

func main() {
	addrs := flag.String("addr", "127.0.0.1", "nodes, as HOST[:PORT],...")
	name := flag.String("name", fmt.Sprint("pid", os.Getpid()), "this candidate's name")
	flag.Parse()
	db, err := client.New(client.Config{Addrs: strings.Split(*addrs, ",")})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err = campaign(ctx, db, *name, os.Stdout)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

// campaign stands for election again each time that it loses the lead, until ctx ends.
func campaign(ctx context.Context, db *client.Client, name string, out io.Writer) error {
	for ctx.Err() == nil {
		held, err := db.Hold(ctx, "election", client.LockOptions{Owner: name, Wait: 365 * 24 * time.Hour})
		if err != nil && ctx.Err() == nil {
			return err
		}
		if err == nil {
			lead(ctx, db, held, name, out)
		}
	}
	return nil
}

func lead(ctx context.Context, db *client.Client, held *client.Held, name string, out io.Writer) {
	// A leader can be deposed without knowing it yet. With its lease, the write is then refused.
	_, err := db.SetConfig(held.Context(), "election/leader", []byte(name), client.Conditions{Lease: held.Lease().ID})
	if err == nil {
		fmt.Fprintln(out, name, "leads")
		select { // Real work would run here, under held.Context().
		case <-ctx.Done():
		case <-held.Context().Done():
		}
		fmt.Fprintln(out, name, "steps down")
	}
	_ = held.Release(context.WithoutCancel(ctx)) // If this fails, the lease lapses.
}
