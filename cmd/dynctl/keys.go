package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"dynring/api/wire"
	"dynring/client"
	"dynring/cmd/internal/textfile"
)

// stamp is what --json prints of every read and write.
type stamp struct {
	Context  string `json:"context"`
	Degraded bool   `json:"degraded,omitempty"`
}

func newGetCommand(a *app) *cobra.Command {
	var options client.ReadOptions
	var contextFile string
	cmd := &cobra.Command{
		Use:   "get BUCKET KEY",
		Short: "Print a key's value",
		Long:  "Print a key's value. A missing key exits with 3. Siblings are printed as JSON, and exit with 4.",
		Example: `  dynctl get users alice
  dynctl get photos cat.jpg --r all > cat.jpg
  dynctl get carts alice --context-file seen`,
		Args: cobra.ExactArgs(2),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			object, err := c.Get(ctx, args[0], args[1], options)
			if err != nil && !errors.Is(err, client.ErrNotFound) {
				return err
			}
			seen := stamp{object.Context, object.Degraded}
			if err := a.keep(seen, contextFile); err != nil {
				return err
			}
			if err != nil {
				return fmt.Errorf("%s in %s: %w", printable(args[1]), printable(args[0]), err)
			}
			return a.printValues(object.Values, seen)
		}),
	}
	addReadQuorumFlag(cmd.Flags(), &options.R)
	addSloppyFlag(cmd.Flags(), &options.Sloppy)
	cmd.Flags().Var(textFlag(&contextFile, "FILE"), "context-file", "save the context here, for put or delete")
	return cmd
}

func (a *app) printValues(values []client.Value, seen stamp) error {
	contents := make([]wire.Content, len(values))
	for i, v := range values {
		contents[i] = wire.Content{Value: wire.NewValue(v.Data), ContentType: v.ContentType, Modified: v.Modified, Expires: v.Expires}
	}
	switch {
	case len(values) > 1:
		if err := a.printJSON(wire.Siblings{Context: seen.Context, Siblings: contents}); err != nil {
			return err
		}
		return exitError{exitSiblings, fmt.Errorf("the key has %d siblings; get it with --context-file, and put their merge with that file", len(values))}
	case a.json:
		return a.printJSON(struct {
			wire.Content
			stamp
		}{contents[0], seen})
	}
	return a.printValue(values[0].Data)
}

// printValue writes exactly the bytes, but ends the line on a terminal.
func (a *app) printValue(data []byte) error {
	_, err := a.stdout.Write(data)
	if err == nil && isTerminal(a.stdout) && !strings.HasSuffix(string(data), "\n") {
		_, err = fmt.Fprintln(a.stdout)
	}
	return err
}

// keep saves a reply's context, if asked to, and warns of a degraded one.
func (a *app) keep(s stamp, contextFile string) error {
	if s.Degraded {
		a.warn("degraded: fewer owners answered than were asked for")
	}
	if contextFile == "" {
		return nil
	}
	return os.WriteFile(contextFile, []byte(s.Context+"\n"), 0o666)
}

// writeCommand is what put and delete share.
type writeCommand struct {
	*app
	options     client.WriteOptions
	contextFile string
}

func (w *writeCommand) addFlags(cmd *cobra.Command) {
	addWriteQuorumFlag(cmd.Flags(), &w.options.W)
	addSloppyFlag(cmd.Flags(), &w.options.Sloppy)
	cmd.Flags().Var(textFlag(&w.contextFile, "FILE"), "context-file", "replace only what the context in this file saw, then update the file")
}

func (w *writeCommand) write(send func() (client.Written, error)) (err error) {
	if w.contextFile != "" {
		if w.options.Context, err = textfile.Value(w.contextFile); err != nil {
			return misuse("--context-file: %w; dynctl get --context-file writes it", err)
		}
	}
	written, err := send()
	if err != nil {
		return err
	}
	if err := w.keep(stamp(written), w.contextFile); err != nil {
		w.warn("the write is done, but its context was not saved: " + err.Error())
	}
	return w.print(stamp(written), func(io.Writer) {})
}

func newPutCommand(a *app) *cobra.Command {
	w := &writeCommand{app: a}
	cmd := &cobra.Command{
		Use:   "put BUCKET KEY [VALUE]",
		Short: "Store a value, from the command line or from stdin",
		Example: `  dynctl put users alice '{"age": 30}' --content-type application/json
  dynctl put photos cat.jpg --ttl 7d < cat.jpg
  dynctl put carts alice 'milk, eggs' --context-file seen
  dynctl put weather low -- -5`,
		Args: cobra.RangeArgs(2, 3),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			value, err := a.readValue(ctx, args[2:], wire.MaxValueSize)
			if err != nil {
				return err
			}
			return w.write(func() (client.Written, error) { return c.Put(ctx, args[0], args[1], value, w.options) })
		}),
	}
	w.addFlags(cmd)
	cmd.Flags().Var(ttlFlag(&w.options.TTL), "ttl", "expire after this long, such as 30s or 7d, or none")
	cmd.Flags().StringVar(&w.options.ContentType, "content-type", "", "the `TYPE` to serve the value with")
	return cmd
}

// readValue takes the argument if there is one, and otherwise stdin.
func (a *app) readValue(ctx context.Context, args []string, limit int) ([]byte, error) {
	if len(args) > 0 {
		return []byte(args[0]), nil
	}
	if isTerminal(a.stdin) {
		a.warn("reading the value from the terminal; end it with Ctrl-D")
	}
	var value []byte
	done := make(chan error, 1)
	go func() { // a read cannot be cancelled, and Ctrl-C must not wait for it
		var err error
		value, err = io.ReadAll(io.LimitReader(a.stdin, int64(limit)+1))
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case err := <-done:
		if len(value) > limit {
			return nil, fmt.Errorf("the value is larger than the limit of %s, and nothing was written", byteCount(int64(limit)))
		}
		return value, err
	}
}

func newDeleteCommand(a *app) *cobra.Command {
	w := &writeCommand{app: a}
	cmd := &cobra.Command{
		Use:     "delete BUCKET KEY",
		Short:   "Delete a key; one that is missing is no error",
		Example: "  dynctl delete users alice\n  dynctl delete carts alice --context-file seen",
		Args:    cobra.ExactArgs(2),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			return w.write(func() (client.Written, error) { return c.Delete(ctx, args[0], args[1], w.options) })
		}),
	}
	w.addFlags(cmd)
	return cmd
}
