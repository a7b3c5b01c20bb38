// Command webtable is the example of the Bigtable paper: web pages under their reversed host
// names, with three versions of their contents and the text of the links that lead to them.
//
//	go run ./examples/webtable load https://go.dev/ref/ "$(go env GOROOT)/doc"
//	go run ./examples/webtable list go.dev
//	go run ./examples/webtable show https://go.dev/ref/go_spec.html
//
// It reads a folder, and fetches nothing: the address only names the pages.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

	"dynring/client"
)

var errUsage = errors.New("usage: webtable [-addr NODES] load URL FOLDER | list DOMAIN | show URL")

func main() {
	addrs := flag.String("addr", "127.0.0.1", "nodes, as HOST[:PORT],...")
	flag.Parse()
	if err := run(context.Background(), *addrs, flag.Args(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "webtable:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, addrs string, args []string, out io.Writer) error {
	if len(args) < 2 {
		return errUsage
	}
	db, err := client.New(client.Config{Addrs: strings.Split(addrs, ",")})
	if err != nil {
		return err
	}
	defer db.Close()
	if args[0] == "list" && len(args) == 2 {
		return list(ctx, db, args[1], out)
	}
	address, err := url.Parse(args[1])
	switch {
	case err != nil || !isWeb(address):
		return fmt.Errorf("%q is not an address such as https://go.dev/doc/; %w", args[1], errUsage)
	case args[0] == "show" && len(args) == 2:
		return show(ctx, db, address, out)
	case args[0] != "load" || len(args) != 3:
		return errUsage
	}
	folder, err := os.OpenRoot(args[2])
	if err != nil {
		return err
	}
	defer folder.Close()
	changed, err := load(ctx, db, address, folder.FS())
	fmt.Fprintln(out, changed, "pages are new or changed")
	return err
}
