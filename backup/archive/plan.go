// Package archive defines what a backup consists of, and keeps it in a folder.
//
// A backup is a plan, which names all that is to be read; the znodes; pages of records; and
// last the schema. Each page goes on where the last of its part ended, so any beginning of a
// backup says what is left to do, and no record is in it twice.
package archive

import (
	"bytes"
	"cmp"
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

// Plan is what a backup sets out to read.
type Plan struct {
	ID      uint64             `msgpack:"id"` // drawn at random, and not zero
	Cluster topology.ClusterID `msgpack:"cluster"`
	Epoch   uint64             `msgpack:"epoch"` // of the cluster map
	Zxid    int64              `msgpack:"zxid"`
	Began   record.Time        `msgpack:"began"`
	Spaces  []Space            `msgpack:"spaces"` // by name
}

// Schema is what a restore needs of the cluster map. It is read after the records, since an
// earlier one might lack a column that they have, and give its number to another.
type Schema struct {
	Cluster   topology.ClusterID `msgpack:"cluster"`
	Ended     record.Time        `msgpack:"ended"`
	Spaces    []Space            `msgpack:"spaces"` // by name; only those that are declared
	LastShelf record.Shelf       `msgpack:"last_shelf"`
	Catalog   map[string][]byte  `msgpack:"catalog"`
	Users     []byte             `msgpack:"users"`
}

// Space is a bucket or a table.
type Space struct {
	Name   record.Space   `msgpack:"name"`
	Layout topology.Space `msgpack:"layout"`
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
	return len(l.Shelves) > 0 && len(l.Shelves) == len(distinct) && len(l.Shelves) <= maxShelves
}

func (p *Plan) check() error   { return checkSpaces(p.Spaces) }
func (s *Schema) check() error { return checkSpaces(s.Spaces) }

func checkSpaces(spaces []Space) error {
	for i, s := range spaces {
		if !s.valid() || i > 0 && spaces[i-1].Name >= s.Name {
			return fmt.Errorf("the entry %.300q is neither a bucket nor a table", s.Name)
		}
	}
	return nil
}

// Family returns the index of a part's shelf among those of its space, unless it has been dropped.
func (s *Schema) Family(p Part) (_ int, kept bool) {
	at, declared := slices.BinarySearchFunc(s.Spaces, p.Name, func(s Space, name record.Space) int { return cmp.Compare(s.Name, name) })
	if !declared {
		return 0, p.Name.Kind() == record.KindBucket
	}
	family := slices.Index(s.Spaces[at].Layout.Shelves, p.Shelf)
	return family, family >= 0
}

// Part is the positions [Start, End) of one shelf. A nil End is the end of the shelf.
//
// Parts are cut between rows, and each is read from front to back. So a row's markers are read
// before what they hide, and a purge in between cannot make deleted data return.
type Part struct {
	*Space
	Shelf      record.Shelf
	Start, End []byte
}

// Parts cuts all that is to be read into parts that can be read side by side.
func (p *Plan) Parts() (parts []Part) {
	for i := range p.Spaces {
		s := &p.Spaces[i]
		edges := s.edges()
		for _, shelf := range s.Layout.Shelves {
			for j := range len(edges) - 1 {
				parts = append(parts, Part{s, shelf, edges[j], edges[j+1]})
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

// Encode returns the bytes of a Plan, a Schema, a PageRequest or a Restore.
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
	ID     uint64 `msgpack:"id"` // this and Zxid are the plan's
	Zxid   int64  `msgpack:"zxid"`
	Schema Schema `msgpack:"schema"`
}

func (r *Restore) check() error {
	if r.ID == 0 || r.Zxid < 0 {
		return errors.New("it lacks the backup's id or zxid")
	}
	return r.Schema.check()
}
