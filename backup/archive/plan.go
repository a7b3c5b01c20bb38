// Package archive defines what a backup consists of, and keeps it in a folder.
//
// A backup is a plan, which holds the schema and the users and names all that is to be read;
// then the znodes; then pages of records. Each page goes on where the last of its part ended,
// so any beginning of a backup says what is left to do, and no record is in it twice.
package archive

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"dynring/codec"
	"dynring/record"
	"dynring/ring"
	"dynring/topology"
)

// version covers the files, the messages, and how Plan.Parts cuts a plan.
const version = 1

// hashedParts is how many parts a shelf of a hashed space is read in.
const hashedParts = 8

// maxShelves is more than a table has families. It keeps a small plan from having countless parts.
const maxShelves = 256

// Plan is a cluster as a backup found it at its beginning, apart from records and znodes.
type Plan struct {
	ID      uint64             `msgpack:"id"` // drawn at random, and not zero
	Cluster topology.ClusterID `msgpack:"cluster"`
	Epoch   uint64             `msgpack:"epoch"` // of the cluster map
	Zxid    int64              `msgpack:"zxid"`
	Began   record.Time        `msgpack:"began"`

	Spaces    []Space           `msgpack:"spaces"` // by name
	LastShelf record.Shelf      `msgpack:"last_shelf"`
	Catalog   map[string][]byte `msgpack:"catalog"`
	Users     []byte            `msgpack:"users"`
}

// Space is a bucket or a table.
type Space struct {
	Name     record.Space   `msgpack:"name"`
	Layout   topology.Space `msgpack:"layout"`
	Declared bool           `msgpack:"declared"` // otherwise it is a bucket with the cluster's defaults
	// First is set on a log of changes to other spaces. It is read before them, so that a
	// change is found in one or the other.
	First bool `msgpack:"first"`
}

// Describe names a space for people.
func Describe(name record.Space) string {
	if name.Kind() == record.KindBucket {
		return fmt.Sprintf("bucket %q", name.Name())
	}
	return fmt.Sprintf("table %q", name.Name())
}

func validName(name record.Space) bool {
	return len(name) > 2 && name == record.NewSpace(name.Kind(), name.Name()) && len(name.Name()) <= record.MaxNameSize &&
		(name.Kind() == record.KindBucket || name.Kind() == record.KindTable)
}

func (s Space) valid() bool {
	l := s.Layout
	if !validName(s.Name) || l.N < 1 || l.N > topology.MaxN || l.NextN != 0 {
		return false
	}
	if s.Name.Kind() == record.KindBucket {
		return len(l.Shelves) == 1 && !l.Ordered()
	}
	for i, t := range l.Tablets {
		if i == 0 && len(t.Start) > 0 || i > 0 && bytes.Compare(l.Tablets[i-1].Start, t.Start) >= 0 {
			return false
		}
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(l.Shelves)))
	return s.Declared && len(l.Shelves) > 0 && len(l.Shelves) == len(distinct) && len(l.Shelves) <= maxShelves
}

func (p *Plan) check() error {
	if p.ID == 0 || p.Zxid < 0 {
		return errors.New("the plan lacks its id or its zxid")
	}
	for i, s := range p.Spaces {
		if !s.valid() || i > 0 && p.Spaces[i-1].Name >= s.Name {
			return fmt.Errorf("the plan's entry %.300q is neither a bucket nor a table", s.Name)
		}
	}
	return nil
}

// Part is the positions [Start, End) of one shelf. A nil End is the end of the shelf.
//
// Parts are cut between rows, and each is read from front to back. So a row's markers are read
// before what they hide, and a purge in between cannot make deleted data return.
type Part struct {
	*Space
	Family     int // an index of the space's shelves
	Start, End []byte
}

// Shelf returns the number that the shelf had in the cluster that was backed up.
func (p Part) Shelf() record.Shelf { return p.Layout.Shelves[p.Family] }

// Parts cuts all that is to be read into parts that can be read side by side.
func (p *Plan) Parts() (parts []Part) {
	for i := range p.Spaces {
		s := &p.Spaces[i]
		edges := s.edges()
		for family := range s.Layout.Shelves {
			for j := range len(edges) - 1 {
				parts = append(parts, Part{s, family, edges[j], edges[j+1]})
			}
		}
	}
	return parts
}

// edges begins and ends with nil.
func (s *Space) edges() [][]byte {
	edges := [][]byte{nil}
	if s.Layout.Ordered() {
		for _, t := range s.Layout.Tablets[1:] {
			edges = append(edges, t.Start)
		}
	} else {
		for i := 1; i < hashedParts; i++ {
			edges = append(edges, (ring.CellEnd(i*ring.Cells/hashedParts-1) + 1).Position())
		}
	}
	return append(edges, nil)
}

// message is a part of a backup, or of a request, that is a version byte and then msgpack.
type message interface{ check() error }

// Encode returns the bytes of a Plan, a PageRequest or a Restore.
func Encode(m message) []byte { return append([]byte{version}, codec.Marshal(m)...) }

// Decode reads what Encode wrote, and checks it.
func Decode(b []byte, m message) error {
	r := codec.NewReader(b)
	if err := checkVersion(r.Byte()); err != nil {
		return err
	}
	if err := codec.Unmarshal(r.Rest(), m); err != nil {
		return err
	}
	return m.check()
}

func checkVersion(found byte) error {
	if found != version {
		return fmt.Errorf("it has backup format version %d, and this program knows only version %d; use dynctl and dynd of the release that wrote it", found, version)
	}
	return nil
}

// Restore opens and closes the restoring of a backup.
type Restore struct {
	Plan  Plan        `msgpack:"plan"`  // it may leave out the buckets that are not declared
	Ended record.Time `msgpack:"ended"` // when the last page was read
}

func (r *Restore) check() error { return r.Plan.check() }
