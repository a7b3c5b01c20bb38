package kv

import (
	"slices"

	"dynring/record"
	"dynring/vclock"
)

// Merge implements record.Model. A version stays unless the other side has seen it and
// let it go.
func (*model) Merge(a, b []byte, horizon record.Time) ([]byte, error) {
	var scratches [2]scratch
	x, err := scratches[0].decode(a)
	if err != nil {
		return nil, err
	}
	y, err := scratches[1].decode(b)
	if err != nil {
		return nil, err
	}
	// Each side is purged first, or one that has purged could uncover what the other's
	// tombstone hides.
	merged := merge(x.purged(horizon), y.purged(horizon)).purged(horizon)
	switch {
	case merged.same(y):
		return b, nil
	case merged.same(x):
		return a, nil
	}
	return merged.encode(), nil
}

func merge(x, y object) object {
	if len(x.clock) == 0 {
		return y
	}
	if len(y.clock) == 0 {
		return x
	}
	merged := object{clock: vclock.Merge(x.clock, y.clock)}
	for _, v := range x.versions {
		if y.has(v.dot) || !y.clock.Covers(v.dot) {
			merged.versions = append(merged.versions, v)
		}
	}
	for _, v := range y.versions {
		if !x.clock.Covers(v.dot) {
			merged.versions = append(merged.versions, v)
		}
	}
	slices.SortFunc(merged.versions, byDot)
	return merged
}

// same goes by dots, since no two writes share one.
func (o object) same(other object) bool {
	return o.clock.Equal(other.clock) && slices.EqualFunc(o.versions, other.versions, func(a, b version) bool { return a.dot == b.dot })
}

// purged drops what says nothing once every replica has every write before horizon:
// dead versions, overwrites that such a write hides, and actors with no version left.
func (o object) purged(horizon record.Time) object {
	if horizon == 0 {
		return o
	}
	w := o.winner(horizon)
	useless := func(v version) bool {
		return v.rank < horizon && (v.deadAt(horizon-1) || v.overwrite && v.dot != w.dot)
	}
	if slices.ContainsFunc(o.versions, useless) {
		o.versions = slices.DeleteFunc(slices.Clone(o.versions), useless)
	}
	o.clock = o.clock.Without(func(e vclock.Entry) bool {
		return record.Time(e.Touched) < horizon &&
			!slices.ContainsFunc(o.versions, func(v version) bool { return v.dot.Actor == e.Actor })
	})
	return o
}

// Summary implements record.Model.
func (*model) Summary(state []byte) ([]byte, error) {
	var s scratch
	o, err := s.decode(state)
	for i := range o.versions {
		o.versions[i].contentType, o.versions[i].value = nil, nil
	}
	return o.encode(), err
}

// Due implements record.Model. Retired actors alone are not worth a rewrite: they leave
// with the key's next write.
func (*model) Due(state []byte) record.Time {
	var s scratch
	o, err := s.decode(state)
	if err != nil || state == nil {
		return record.Never
	}
	if len(o.versions) == 0 {
		var last int64
		for _, e := range o.clock {
			last = max(last, e.Touched)
		}
		return record.Time(last)
	}
	due, w := record.Never, o.winner(record.Never)
	for _, v := range o.versions {
		switch {
		case v.deleted:
			due = min(due, v.rank)
		case v.overwrite && v.dot != w.dot:
			due = min(due, w.rank)
		case v.expires != 0:
			due = min(due, max(v.rank, v.expires))
		}
	}
	return due
}
