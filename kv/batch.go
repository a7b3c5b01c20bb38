package kv

import (
	"context"
	"sync"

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
// reserve is asked, one call at a time, for the memory of each get's values; once it has
// refused, the remaining gets fail with its error.
func (s *Store) Batch(ctx context.Context, bucketName string, ops []Op, reserve func(bytes int) error) ([]Result, error) {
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
	room := replyRoom{reserve: reserve}
	var running sync.WaitGroup
	for range min(workers, len(byKey)) {
		running.Go(func() {
			for key := range keys {
				for _, i := range byKey[key] {
					results[i] = s.run(ctx, bucketName, ops[i], &room)
				}
			}
		})
	}
	running.Wait()
	return results, nil
}

func (s *Store) run(ctx context.Context, bucketName string, op Op, room *replyRoom) Result {
	if !op.Get {
		written, err := s.Put(ctx, bucketName, op.Key, op.Write)
		return Result{Object{Context: written.Context, Degraded: written.Degraded}, err}
	}
	if err := room.take(nil); err != nil {
		return Result{Err: err}
	}
	object, err := s.Get(ctx, bucketName, op.Key, op.Options)
	if refusal := room.take(object.Values); refusal != nil {
		return Result{Err: refusal}
	}
	return Result{object, err}
}

// replyRoom counts the values that a batch has gathered.
type replyRoom struct {
	reserve func(bytes int) error
	mu      sync.Mutex
	size    int
	refusal error
}

func (r *replyRoom) take(values []Value) error {
	size := 0
	for _, v := range values {
		size += len(v.Data)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch r.size += size; {
	case r.refusal != nil || size == 0:
	case r.size > maxBatchReply:
		r.refusal = quorum.Errorf(ErrTooLarge, "the batch's values pass %d MiB; get this key in another request", maxBatchReply>>20)
	default:
		r.refusal = r.reserve(size)
	}
	return r.refusal
}
