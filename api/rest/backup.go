package rest

import (
	"bytes"
	"context"
	"encoding/binary"
	"net/http"
	"strconv"

	"dynring/backup"
	"dynring/backup/archive"
)

const (
	maxPageRequestBytes = 256 << 10
	// maxRestoreBytes is above what the cluster map, or a chunk of znodes, can have.
	maxRestoreBytes = 8 << 20
)

type backupAPI struct{ backups *backup.Service }

// backupRoutes speak the binary format of package archive. They are for admins on all alone.
func backupRoutes(backups *backup.Service) []route {
	a := backupAPI{backups}
	return []route{
		{method: http.MethodGet, pattern: "/v1/backup", serve: a.begin},
		{method: http.MethodPost, pattern: "/v1/backup/pages", body: true, serve: a.page},
		{method: http.MethodGet, pattern: "/v1/backup/schema", serve: a.schema},
		{method: http.MethodPost, pattern: "/v1/restore/begin", body: true, serve: restoreStep(backups.BeginRestore)},
		{method: http.MethodPost, pattern: "/v1/restore/znodes/{backup}", body: true, serve: restorePiece(maxRestoreBytes, backups.Graft)},
		{method: http.MethodPost, pattern: "/v1/restore/records/{backup}", body: true, serve: restorePiece(archive.MaxSize, a.store)},
		{method: http.MethodPost, pattern: "/v1/restore/end", body: true, serve: restoreStep(backups.EndRestore)},
	}
}

// begin sends the plan, the chunks of znodes and an empty chunk, each behind its length (4).
func (a backupAPI) begin(c *call) error {
	plan, chunks, err := a.backups.Begin(c.r.Context())
	if err != nil {
		return err
	}
	header := c.w.Header()
	header["Content-Type"], header["Cache-Control"], header["X-Content-Type-Options"] = defaultType, noStore, noSniff
	send := func(piece []byte) bool {
		if err == nil {
			_, err = pacedWriter{c}.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(piece))), piece...))
		}
		return err == nil
	}
	send(archive.Encode(plan))
	chunks(send)
	send(nil)
	return nil // a client that has gone needs no answer
}

func notOfABackup(cause error) error {
	return invalid("the body is not what dynctl backup or restore sends: %.300v", cause)
}

func (a backupAPI) page(c *call) error {
	body, err := c.readBody(maxPageRequestBytes)
	if err != nil {
		return err
	}
	var request archive.PageRequest
	if err := archive.Decode(body, &request); err != nil {
		return notOfABackup(err)
	}
	page, err := a.backups.Page(c.r.Context(), request)
	if err != nil {
		return err
	}
	return c.replyValue("", page.Append(nil))
}

func (a backupAPI) schema(c *call) error {
	schema, err := a.backups.Schema(c.r.Context())
	if err != nil {
		return err
	}
	c.w.Header()["Cache-Control"] = noStore
	return c.replyValue("", archive.Encode(schema))
}

func restoreStep(take func(context.Context, *archive.Restore) error) func(*call) error {
	return func(c *call) error {
		body, err := c.readBody(maxRestoreBytes)
		if err != nil {
			return err
		}
		var restore archive.Restore
		if err := archive.Decode(body, &restore); err != nil {
			return notOfABackup(err)
		}
		if err := take(c.r.Context(), &restore); err != nil {
			return err
		}
		c.w.WriteHeader(http.StatusNoContent)
		return nil
	}
}

func restorePiece(limit int, take func(ctx context.Context, id uint64, body []byte) error) func(*call) error {
	return func(c *call) error {
		id, err := strconv.ParseUint(c.args[0], 16, 64)
		if err != nil {
			return invalid("%.40q is not the id of a backup", c.args[0])
		}
		body, err := c.readBody(limit)
		if err != nil {
			return err
		}
		if err := take(c.r.Context(), id, body); err != nil {
			return err
		}
		c.w.WriteHeader(http.StatusNoContent)
		return nil
	}
}

func (a backupAPI) store(ctx context.Context, id uint64, body []byte) error {
	if len(body) <= smallBody { // It lies in the call, which the records may outlive on their way to a slow owner.
		body = bytes.Clone(body)
	}
	batch, err := archive.DecodeBatch(body)
	if err != nil {
		return notOfABackup(err)
	}
	return a.backups.Store(ctx, id, batch)
}
