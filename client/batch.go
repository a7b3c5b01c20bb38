package client

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"dynring/api/wire"
)

// The kinds of operation in a batch.
const (
	OpGet    = wire.OpGet
	OpPut    = wire.OpPut
	OpDelete = wire.OpDelete
)

// Op is one operation of a batch. Its fields mean what they do in WriteOptions.
type Op struct {
	Kind        string // OpGet, OpPut or OpDelete
	Key         string
	Value       []byte
	ContentType string
	Context     string
	TTL         time.Duration
}

// BatchOptions apply to every operation of a batch: R to its gets, W to its writes.
type BatchOptions struct {
	R, W   string
	Sloppy *bool
}

// Result is the outcome of one operation. A write fills only Context and Degraded.
type Result struct {
	Object
	Err error
}

// Batch runs up to 1,000 operations in one request. It is no transaction: each has its
// own result, and those that failed are not repeated. Operations on one key run in order.
func (c *Client) Batch(ctx context.Context, bucket string, ops []Op, o BatchOptions) ([]Result, error) {
	req := request{
		method:   http.MethodPost,
		path:     pathOf("/v1/batch", bucket),
		query:    queryOf("r", o.R, "w", o.W, "sloppy", formatBool(o.Sloppy)),
		readOnly: true,
	}
	batch := wire.Batch{Ops: make([]wire.Op, len(ops))}
	for i, op := range ops {
		batch.Ops[i] = op.encode()
		req.readOnly = req.readOnly && op.Kind == OpGet
	}
	var body wire.BatchReply
	if err := c.doJSON(ctx, req, batch, &body); err != nil {
		return nil, err
	}
	if len(body.Results) != len(ops) {
		return nil, fmt.Errorf("the reply has %d results for %d operations", len(body.Results), len(ops))
	}
	results := make([]Result, len(ops))
	for i, result := range body.Results {
		results[i] = resultOf(result)
	}
	return results, nil
}

func (op Op) encode() wire.Op {
	encoded := wire.Op{Op: op.Kind, Key: wire.NewKey(op.Key), ContentType: op.ContentType}
	if op.Kind == OpPut {
		encoded.Value = wire.NewValue(op.Value)
	}
	if op.Context != "" {
		encoded.Context = new(op.Context)
	}
	if op.TTL != 0 {
		encoded.TTL = new(wire.FormatTTL(op.TTL))
	}
	return encoded
}

func resultOf(r wire.Result) Result {
	result := Result{Object: Object{Context: r.Context, Degraded: r.Degraded}}
	switch {
	case r.Error != nil:
		result.Err = &Error{Status: r.Status, Code: r.Error.Code, Message: r.Error.Message}
	case r.Status == http.StatusOK:
		result.Values, result.Err = valuesOf([]wire.Content{r.Content})
	case r.Status == http.StatusMultipleChoices:
		result.Values, result.Err = valuesOf(r.Siblings)
	}
	return result
}
