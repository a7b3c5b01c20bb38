package antientropy

import (
	"bytes"
	"cmp"
	"errors"
	"time"

	"dynring/quorum"
	"dynring/record"
	"dynring/storage"
	"dynring/topology"
)

const (
	// listingWeight bounds the records whose digests go in one request.
	listingWeight = 4 * pageWeight
	// maxWriting is how many pages may wait for the disk while the next arrives.
	maxWriting = 3
)

var errStalePage = errors.New("the page was read under an older map")

// fetch merges the source's records in the regions into this node's, and returns when they
// are durable. It tells progress the weight of the records that it has dealt with.
func (s *source) fetch(regions []region, progress func(weight int64)) error {
	f := fetcher{source: s, progress: progress, written: make(chan error, maxWriting)}
	var err error
	for _, wanted := range selections(regions) {
		for from := wanted.lower; from != nil && err == nil; {
			if from, err = f.fetchFrom(from, wanted); errors.Is(err, errStalePage) {
				s.hangUp() // on the pages that are already under way
				err = nil
			}
		}
	}
	return errors.Join(err, f.awaitWrites(0))
}

type fetcher struct {
	*source
	progress func(int64)
	writing  int
	written  chan error
}

// fetchFrom lists some of this node's records, and takes all the others that the source has
// among them. It returns the key to go on from, also after an error.
func (f *fetcher) fetchFrom(from []byte, wanted selection) (next []byte, err error) {
	q := request{kind: askRecords, selection: wanted}
	start, listed := time.Now(), int64(0)
	next = f.walkNow(from, wanted.upper, listingWeight, wanted.filter(f.cfg.Maps.Current()), func(item storage.Item) {
		if stored, err := item.Load(); err == nil {
			q.digests, listed = append(q.digests, stored.Digest), listed+weigh(item.Key, item.Size)
		}
	})
	if q.selection.lower = from; next != nil {
		q.selection.upper = next
	}
	if err := f.pacer.rest(f.ctx, start); err != nil {
		return from, err
	}
	if err := f.ask(q); err != nil {
		return from, err
	}
	for from != nil {
		p, err := f.takePage()
		if err != nil {
			return from, err
		}
		from = p.next
	}
	f.progress(listed)
	return next, nil
}

func (f *fetcher) takePage() (page, error) {
	epoch, body, err := f.answer()
	if err != nil {
		return page{}, err
	}
	p, err := decodePage(body)
	if err != nil || len(p.records) == 0 {
		return p, err
	}
	start := time.Now()
	if err := f.awaitWrites(maxWriting - 1); err != nil {
		return p, err
	}
	lease, err := f.pacer.lease()
	if err != nil {
		return p, err
	}
	if err := f.write(lease, epoch, p.records); err != nil {
		lease.Release()
		return p, err
	}
	f.progress(int64(record.Size(p.records) + len(p.records)*recordOverhead))
	return p, f.pacer.rest(f.ctx, start)
}

// write starts to merge records that were read at an epoch. Unless it fails, it takes over the lease.
func (f *fetcher) write(lease quorum.Lease, epoch uint64, records []record.Record) error {
	// An old page may hold a value whose tombstone has been purged since.
	if lease.Map.Epoch != epoch {
		return errStalePage
	}
	keys := make([][]byte, len(records))
	for i, r := range records {
		keys[i] = r.Key
	}
	var mended int64
	err := f.cfg.Store.Update(keys, func(i int, before storage.Stored) ([]byte, error) {
		after, err := f.merge(lease.Map, records[i], before.State)
		if !bytes.Equal(after, before.State) {
			mended++
		}
		return after, err
	}, func(err error) {
		if lease.Release(); err == nil {
			f.Stats.Mended.Add(mended)
		}
		f.written <- err
	})
	if err == nil {
		f.writing++
	}
	return err
}

func (r *Repairer) merge(m *topology.Map, theirs record.Record, ours []byte) ([]byte, error) {
	model, err := r.cfg.Engine.Model(theirs.Key)
	if err != nil {
		return nil, err
	}
	merged, err := model.Merge(ours, theirs.State, m.Horizon)
	if ours == nil && merged != nil {
		// Merge sheds history that the other replicas keep until the key's next write. A copy
		// without it would differ from theirs, and be fetched again from each.
		return theirs.State, err
	}
	return merged, err
}

// awaitWrites waits until at most so many pages are not yet durable.
func (f *fetcher) awaitWrites(most int) (err error) {
	for ; f.writing > most; f.writing-- {
		err = cmp.Or(err, <-f.written)
	}
	return err
}
