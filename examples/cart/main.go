// Command cart is Dynamo's shopping cart: it takes writes on both sides of a partition, and
// loses neither additions nor removals when the sides meet again.
//
//	go run ./examples/cart -addr 127.0.0.1 add milk
//	go run ./examples/cart -addr 127.0.0.2 remove milk
//	go run ./examples/cart show
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"dynring/client"
)

const bucket = "carts"

func main() {
	addrs := flag.String("addr", "127.0.0.1", "nodes, as HOST[:PORT],...")
	user := flag.String("user", "alice", "whose cart")
	flag.Parse()
	if err := run(context.Background(), *addrs, *user, flag.Args(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "cart:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, addrs, user string, args []string, out io.Writer) error {
	var change func(cart)
	switch {
	case len(args) == 2 && args[0] == "add":
		change = func(c cart) { c.add(args[1]) }
	case len(args) == 2 && args[0] == "remove":
		change = func(c cart) { c.remove(args[1]) }
	case len(args) != 1 || args[0] != "show":
		return errors.New("usage: cart [-addr NODES] [-user NAME] add ITEM | remove ITEM | show")
	}
	db, err := client.New(client.Config{Addrs: strings.Split(addrs, ",")})
	if err != nil {
		return err
	}
	defer db.Close()

	c, found, err := read(ctx, db, user)
	if err != nil {
		return err
	}
	if change != nil {
		change(c)
		if err := write(ctx, db, user, c, found.Context); err != nil {
			return err
		}
	}
	if len(found.Values) > 1 {
		fmt.Fprintf(out, "(merged from %d siblings)\n", len(found.Values))
	}
	if found.Degraded {
		fmt.Fprintln(out, "(some nodes are out of reach, so this may not be all)")
	}
	quantities := c.quantities()
	for _, item := range slices.Sorted(maps.Keys(quantities)) {
		fmt.Fprintf(out, "%d %s\n", quantities[item], item)
	}
	return nil
}

// read merges every sibling. Being sloppy, it makes do with the nodes within reach.
func read(ctx context.Context, db *client.Client, user string) (cart, client.Object, error) {
	merged := newCart()
	found, err := db.Get(ctx, bucket, user, client.ReadOptions{Sloppy: new(true)})
	if err != nil && !errors.Is(err, client.ErrNotFound) { // even a missing key has a context
		return merged, found, err
	}
	for _, value := range found.Values {
		var sibling cart
		if err := json.Unmarshal(value.Data, &sibling); err != nil {
			return merged, found, fmt.Errorf("%s/%s is not a cart: %w", bucket, user, err)
		}
		merged.merge(sibling)
	}
	return merged, found, nil
}

// write replaces just the siblings that the read saw. Any other write stays, as a sibling.
func write(ctx context.Context, db *client.Client, user string, c cart, seen string) error {
	value, err := json.Marshal(c)
	if err != nil {
		return err
	}
	_, err = db.Put(ctx, bucket, user, value, client.WriteOptions{Context: seen, ContentType: "application/json", Sloppy: new(true)})
	return err
}
