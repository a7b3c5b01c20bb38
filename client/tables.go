package client

import (
	"context"
	"net/http"

	"dynring/api/wire"
)

const tablesPath = "/v1/tables"

// CreateTable declares a table. It reports false if the table exists just so, and fails
// with ErrConflict if it exists otherwise.
func (c *Client) CreateTable(ctx context.Context, table string, definition wire.TableDefinition) (created bool, err error) {
	req, err := request{method: http.MethodPut, path: pathOf(tablesPath, table)}.withJSON(definition)
	if err != nil {
		return false, err
	}
	r, err := c.do(ctx, req)
	return r.status == http.StatusCreated, err
}

// Table returns a table's definition.
func (c *Client) Table(ctx context.Context, table string) (t wire.Table, err error) {
	err = c.doJSON(ctx, request{method: http.MethodGet, path: pathOf(tablesPath, table)}, nil, &t)
	return t, err
}

// Tables returns all tables by name, those of CQL too.
func (c *Client) Tables(ctx context.Context) ([]wire.Table, error) {
	var list wire.TableList
	err := c.doJSON(ctx, request{method: http.MethodGet, path: tablesPath}, nil, &list)
	return list.Tables, err
}

// AlterTable changes what is given, and returns the whole definition.
func (c *Client) AlterTable(ctx context.Context, table string, change wire.TableChange) (t wire.Table, err error) {
	err = c.doJSON(ctx, request{method: http.MethodPatch, path: pathOf(tablesPath, table)}, change, &t)
	return t, err
}

// TruncateTable removes all of a table's rows.
func (c *Client) TruncateTable(ctx context.Context, table string) error {
	_, err := c.do(ctx, request{method: http.MethodPost, path: pathOf(tablesPath, table, "truncate")})
	return err
}

// DropTable removes a table and its rows.
func (c *Client) DropTable(ctx context.Context, table string) error {
	_, err := c.do(ctx, request{method: http.MethodDelete, path: pathOf(tablesPath, table)})
	return err
}

// Tablet holds the rows from Start up to End. An empty one is no bound.
type Tablet struct {
	Start, End string
	Bytes      int64
	Nodes      []string
}

// Tablets returns an ordered table's tablets, in the order of their rows.
func (c *Client) Tablets(ctx context.Context, table string) ([]Tablet, error) {
	var list wire.TabletList
	err := c.doJSON(ctx, request{method: http.MethodGet, path: pathOf(tablesPath, table, "tablets")}, nil, &list)
	tablets := make([]Tablet, len(list.Tablets))
	for i, t := range list.Tablets {
		tablets[i] = Tablet{wire.Bytes(t.Start).String(), wire.Bytes(t.End).String(), t.Bytes, t.Nodes}
	}
	return tablets, err
}
