// Command liveconfig follows a setting without a restart, and keeps the last good value when
// a new one is bad or the cluster is out of reach.
//
//	go run ./examples/liveconfig &
//	dynctl config set shop/rate-limit 250
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"strings"

	"dynring/client"
)

const path, defaultLimit = "shop/rate-limit", 100

func main() {
	addrs := flag.String("addr", "127.0.0.1", "nodes, as HOST[:PORT],...")
	flag.Parse()
	db, err := client.New(client.Config{Addrs: strings.Split(*addrs, ",")})
	if err == nil {
		err = follow(context.Background(), db, os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func follow(ctx context.Context, db *client.Client, out io.Writer) error {
	limit := defaultLimit
	for entry, err := range db.WatchConfig(ctx, path) {
		next, bad := strconv.Atoi(strings.TrimSpace(string(entry.Value)))
		switch {
		case client.Temporary(err):
			log.Print(err) // The watch goes on, at another node if there is one.
			continue
		case err != nil:
			return err
		case !entry.Exists:
			limit = defaultLimit
		case bad != nil || next < 1:
			fmt.Fprintf(out, "%q is no limit; keeping %d\n", entry.Value, limit)
			continue
		default:
			limit = next
		}
		fmt.Fprintln(out, "the limit is", limit)
	}
	return nil
}
