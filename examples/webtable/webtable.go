package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"slices"

	"dynring/api/wire"
	"dynring/client"
)

// A page's row has its last three contents, its title, and a column anchor:ROW for each
// page that links to it. The title has a family of its own, so that a listing reads no HTML.
const (
	table          = "webtable"
	contentsColumn = "contents:"
	titleColumn    = "meta:title"
	anchorFamily   = "anchor"
)

var definition = wire.TableDefinition{TableSettings: wire.TableSettings{Families: map[string]wire.Family{
	"contents": {MaxVersions: new(3)}, "meta": {}, anchorFamily: {},
}}}

// load stores the HTML files of a folder as the pages under site, and counts those that are new or changed.
func load(ctx context.Context, db *client.Client, site *url.URL, folder fs.FS) (changed int, err error) {
	if _, err := db.CreateTable(ctx, table, definition); err != nil {
		return 0, err
	}
	err = fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if extension := path.Ext(name); err != nil || !entry.Type().IsRegular() || extension != ".html" && extension != ".htm" {
			return err
		}
		contents, err := fs.ReadFile(folder, name)
		if err != nil {
			return err
		}
		stored, err := store(ctx, db, &url.URL{Scheme: site.Scheme, Host: site.Host, Path: path.Join("/", site.Path, name)}, contents)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if stored {
			changed++
		}
		return nil
	})
	return changed, err
}

// store adds a version of a page, unless the newest is the same. Only a row changes as a
// unit, so the page goes last: a load that is cut short finishes its anchors the next time.
func store(ctx context.Context, db *client.Client, address *url.URL, contents []byte) (stored bool, err error) {
	row := rowOf(address)
	old, err := db.GetCell(ctx, table, row, contentsColumn, client.CellOptions{})
	if err == nil && bytes.Equal(old.Value, contents) || err != nil && !errors.Is(err, client.ErrNotFound) {
		return false, err
	}
	before, errBefore := parsePage(address, old.Value)
	now, errNow := parsePage(address, contents)
	if err := errors.Join(errBefore, errNow); err != nil {
		return false, err
	}
	for some := range slices.Chunk(anchorChanges(anchorFamily+":"+row, before, now), 500) {
		if err := db.ChangeRows(ctx, table, some, client.ChangeOptions{}); err != nil {
			return false, err
		}
	}
	return true, db.ChangeRow(ctx, table, client.Change{Row: row, Set: []client.Set{
		{Column: contentsColumn, Value: contents}, {Column: titleColumn, Value: []byte(now.title)},
	}}, client.ChangeOptions{})
}

func anchorChanges(column string, before, now page) (changes []client.Change) {
	for target, text := range now.links {
		changes = append(changes, client.Change{Row: target, Set: []client.Set{{Column: column, Value: []byte(text)}}})
	}
	for target := range before.links {
		if _, kept := now.links[target]; !kept {
			changes = append(changes, client.Change{Row: target, Delete: []client.Delete{{Column: column}}})
		}
	}
	return changes
}

// list prints the pages of a domain and its subdomains, from one scan. Their keys go on
// with "." or "/", which are neighbours, and "0" follows them.
func list(ctx context.Context, db *client.Client, domain string, out io.Writer) error {
	options := client.ScanOptions{Start: reversed(domain) + ".", End: reversed(domain) + "0"}
	options.Columns = []string{anchorFamily, titleColumn}
	key, links := "", 0
	for row, err := range db.Scan(ctx, table, options) {
		if err != nil {
			return err
		}
		if row.Key != key { // otherwise a row goes on from the page before
			key, links = row.Key, 0
		}
		for _, cell := range row.Cells {
			if cell.Column == titleColumn { // the last of a row, if the page has been loaded
				fmt.Fprintf(out, "%s\t%d links\t%q\n", row.Key, links, cell.Value)
			}
			links++
		}
	}
	return nil
}

// show prints a page's versions, and the links to it.
func show(ctx context.Context, db *client.Client, address *url.URL, out io.Writer) error {
	cells, err := db.ReadRow(ctx, table, rowOf(address), client.RowOptions{Versions: client.AllVersions})
	for _, cell := range cells {
		if cell.Column == contentsColumn {
			fmt.Fprintf(out, "%s\t%d bytes at %d\n", cell.Column, len(cell.Value), cell.Timestamp)
		} else {
			fmt.Fprintf(out, "%s\t%q\n", cell.Column, cell.Value)
		}
	}
	return err
}
