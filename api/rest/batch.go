package rest

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"dynring/api/wire"
	"dynring/auth"
	"dynring/kv"
)

// concurrentReads bounds the batches that are gathering values. Those can be counted against
// the budget only once they are known, and each batch reads several at once.
const concurrentReads = 4

type batchAPI struct {
	store   KV
	readers chan struct{}
}

func batchRoutes(store KV) []route {
	a := batchAPI{store, make(chan struct{}, concurrentReads)}
	return []route{{
		method: http.MethodPost, pattern: "/v1/batch/{bucket}", params: []string{"r", "w", "sloppy"}, body: true,
		needs: onFirstArg(auth.Read, auth.Bucket), serve: a.serve,
	}}
}

func (a batchAPI) serve(c *call) error {
	ops, err := readOps(c)
	if err == nil && slices.ContainsFunc(ops, isWrite) {
		err = c.require(auth.Write, auth.Bucket(c.args[0]))
	}
	if err != nil {
		return err
	}
	results, err := a.run(c, ops)
	if err != nil {
		return err
	}
	c.streamJSON(http.StatusOK, func(w *bufio.Writer) {
		fmt.Fprint(w, "{")
		writeArray(w, "results", len(results), func(i int) { writeResult(w, ops[i], results[i]) })
		fmt.Fprint(w, "}")
	})
	return nil
}

func (a batchAPI) run(c *call, ops []kv.Op) ([]kv.Result, error) {
	if slices.ContainsFunc(ops, isGet) {
		select {
		case a.readers <- struct{}{}:
			defer func() { <-a.readers }()
		case <-c.r.Context().Done():
			return nil, unavailable(c.r.Context().Err())
		}
	}
	return a.store.Batch(c.r.Context(), c.args[0], ops, c.lease.grow)
}

func isGet(op kv.Op) bool   { return op.Get }
func isWrite(op kv.Op) bool { return !op.Get }

// readOps checks the form of every operation, so that a malformed batch changes nothing.
func readOps(c *call) ([]kv.Op, error) {
	readOptions, err := optionsOf(c, "r")
	if err != nil {
		return nil, err
	}
	writeOptions, err := optionsOf(c, "w")
	if err != nil {
		return nil, err
	}
	// Decoding into an array drops the surplus unbuilt; a slice would turn a body of "{},{},..." into gigabytes.
	var batch struct {
		Ops *[wire.MaxBatchOps + 1]*wire.Op `json:"ops"`
	}
	if err := c.readJSON(wire.MaxBatchBytes, &batch); err != nil {
		return nil, err
	}
	if batch.Ops == nil {
		return nil, invalid(`the body has no "ops"; send {"ops": [{"op": "get", "key": "a"}]}`)
	}
	if batch.Ops[wire.MaxBatchOps] != nil {
		return nil, tooLarge("a batch holds at most %d operations; split it", wire.MaxBatchOps)
	}
	count := wire.MaxBatchOps
	for count > 0 && batch.Ops[count-1] == nil {
		count--
	}
	ops := make([]kv.Op, count)
	for i := range ops {
		if ops[i], err = decodeOp(batch.Ops[i]); err != nil {
			return nil, invalid("ops[%d]: %.300v", i, err)
		}
		if ops[i].Options = writeOptions; ops[i].Get {
			ops[i].Options = readOptions
		}
	}
	switch {
	case c.query.Has("r") && !slices.ContainsFunc(ops, isGet):
		return nil, invalid("the parameter r would be ignored, since the batch has no get; writes take w")
	case c.query.Has("w") && !slices.ContainsFunc(ops, isWrite):
		return nil, invalid("the parameter w would be ignored, since the batch has no write; gets take r")
	}
	return ops, nil
}

func decodeOp(in *wire.Op) (op kv.Op, err error) {
	if in == nil {
		return op, errors.New("null is no operation")
	}
	switch in.Op {
	case wire.OpGet:
		op.Get = true
	case wire.OpDelete:
		op.Delete = true
	case wire.OpPut:
		err = decodePut(in, &op.Write)
	default:
		err = fmt.Errorf(`"op" is %q; it must be get, put or delete`, in.Op)
	}
	if err != nil {
		return op, err
	}
	if in.Op != wire.OpPut && (wire.Bytes(in.Value).Present() || in.ContentType != "" || in.TTL != nil) {
		return op, fmt.Errorf(`a %s takes no "value", "content_type" or "ttl"`, in.Op)
	}
	if in.Context != nil {
		if op.Get {
			return op, errors.New(`a get takes no "context"`)
		}
		if op.Context = *in.Context; op.Context == "" {
			return op, errEmptyContext
		}
	}
	op.Key, err = in.Key.Decode()
	return op, err
}

func decodePut(in *wire.Op, write *kv.Write) (err error) {
	if in.TTL != nil {
		if write.TTL, err = wire.ParseTTL(*in.TTL); err != nil {
			return fmt.Errorf(`"ttl": %w`, err)
		}
	}
	write.ContentType = in.ContentType
	if err := wire.CheckContentType(in.ContentType); err != nil {
		return err
	}
	write.Value, err = in.Value.Decode()
	return err
}

func writeResult(w *bufio.Writer, op kv.Op, r kv.Result) {
	result := wire.Result{Context: r.Context, Degraded: r.Degraded}
	var values func()
	switch {
	case r.Err != nil:
		failure := httpErrorOf(r.Err)
		result.Status, result.Error = failure.status, new(failure.body())
	case !op.Get:
		result.Status = http.StatusNoContent
	case len(r.Values) == 0:
		result.Status, result.Error = errNoSuchKey.status, new(errNoSuchKey.body())
	case len(r.Values) == 1:
		result.Status, result.Content = http.StatusOK, describe(r.Values[0])
		values = func() { wire.WriteField(w, "value", r.Values[0].Data) }
	default:
		result.Status = http.StatusMultipleChoices
		values = func() { writeSiblings(w, r.Values) }
	}
	writeObject(w, values, result)
}
