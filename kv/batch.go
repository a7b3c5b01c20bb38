package kv

import (
	"context"
	"sync"
	"sync/atomic"

	"dynring/quorum"
)

// Limits on one batch.
const (
	MaxBatchSize  = 1000
	maxBatchReply = 64 << 20
	// batchWorkers is enough for writes to share their syncs and system calls.
	batchWorkers = 128
	// Reads hold their values before the size of the reply is known, so fewer run at once.
	batchReaders = 16
)

// Op is one get, put or delete of a batch. A get uses only the Options of its Write.
type Op struct {
	Key string
	Get bool
	Write
}

// Result is the outcome of one Op. A write fills in Context and Degraded.
type Result struct {
	Object
	Err error
}

// Batch runs operations that each succeed or fail alone. Those on one key run in order.
func (s *Store) Batch(ctx context.Context, bucketName string, ops []Op) ([]Result, error) {
	if len(ops) > MaxBatchSize {
		return nil, quorum.Errorf(ErrTooLarge, "the batch has %d operations, and the limit is %d", len(ops), MaxBatchSize)
	}
	if _, err := s.bucket(bucketName); err != nil {
		return nil, err
	}
	workers := batchReaders
	byKey := make(map[string][]int, len(ops))
	keys := make(chan string, len(ops))
	for i, op := range ops {
		if byKey[op.Key] = append(byKey[op.Key], i); len(byKey[op.Key]) == 1 {
			keys <- op.Key
		}
		if !op.Get {
			workers = batchWorkers
		}
	}
	close(keys)

	results := make([]Result, len(ops))
	var replySize atomic.Int64
	var running sync.WaitGroup
	for range min(workers, len(byKey)) {
		running.Go(func() {
			for key := range keys {
				for _, i := range byKey[key] {
					results[i] = s.run(ctx, bucketName, ops[i], &replySize)
				}
			}
		})
	}
	running.Wait()
	return results, nil
}

func (s *Store) run(ctx context.Context, bucketName string, op Op, replySize *atomic.Int64) Result {
	if !op.Get {
		written, err := s.Put(ctx, bucketName, op.Key, op.Write)
		return Result{Object{Context: written.Context, Degraded: written.Degraded}, err}
	}
	if replySize.Load() <= maxBatchReply {
		object, err := s.Get(ctx, bucketName, op.Key, op.Options)
		size := 0
		for _, v := range object.Values {
			size += len(v.Data)
		}
		if replySize.Add(int64(size)) <= maxBatchReply {
			return Result{object, err}
		}
	}
	return Result{Err: quorum.Errorf(ErrTooLarge, "the batch's values pass %d MiB; get this key in another request", maxBatchReply>>20)}
}
