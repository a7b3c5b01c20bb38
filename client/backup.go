package client

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"strconv"

	"dynring/backup/archive"
)

// BackupWriter takes the beginning of a backup. After Begin, all that came before is void.
type BackupWriter interface {
	Begin(plan []byte) error
	AddZnodes(chunk []byte) error
}

// BeginBackup hands w the plan of a new backup, and then the znodes.
func (c *Client) BeginBackup(ctx context.Context, w BackupWriter) error {
	_, err := c.do(ctx, request{method: http.MethodGet, path: "/v1/backup", receive: func(body io.Reader) error {
		var piece bytes.Buffer
		for add := w.Begin; ; add = w.AddZnodes {
			var length uint32
			if err := binary.Read(body, binary.BigEndian, &length); err != nil {
				return err
			}
			piece.Reset()
			if _, err := io.CopyN(&piece, body, int64(min(length, archive.MaxSize))); err != nil {
				return err
			}
			if err := add(piece.Bytes()); err != nil || length == 0 {
				return err
			}
		}
	}})
	return err
}

// BackupPage returns an encoded archive.Page.
func (c *Client) BackupPage(ctx context.Context, r archive.PageRequest) ([]byte, error) {
	page, err := c.do(ctx, request{method: http.MethodPost, path: "/v1/backup/pages", body: archive.Encode(&r), readOnly: true})
	return page.body, err
}

// BackupSchema returns an encoded archive.Schema.
func (c *Client) BackupSchema(ctx context.Context) ([]byte, error) {
	schema, err := c.do(ctx, request{method: http.MethodGet, path: "/v1/backup/schema"})
	return schema.body, err
}

// BeginRestore prepares an empty cluster. It and the other steps of a restore are safe to repeat.
func (c *Client) BeginRestore(ctx context.Context, r *archive.Restore) error {
	return c.restore(ctx, "begin", archive.Encode(r))
}

// RestoreZnodes stores the next chunk of the tree.
func (c *Client) RestoreZnodes(ctx context.Context, backup uint64, chunk []byte) error {
	return c.restore(ctx, "znodes/"+strconv.FormatUint(backup, 16), chunk)
}

// RestoreRecords stores records. Batches may come in any order.
func (c *Client) RestoreRecords(ctx context.Context, backup uint64, batch archive.Batch) error {
	return c.restore(ctx, "records/"+strconv.FormatUint(backup, 16), batch.Encode())
}

// EndRestore opens the cluster to the backup's users.
func (c *Client) EndRestore(ctx context.Context, r *archive.Restore) error {
	return c.restore(ctx, "end", archive.Encode(r))
}

func (c *Client) restore(ctx context.Context, step string, body []byte) error {
	_, err := c.do(ctx, request{method: http.MethodPost, path: "/v1/restore/" + step, body: body})
	return err
}
