package archive

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"dynring/codec"
	"dynring/coordination/tree"
	"dynring/record"
)

// The kinds of piece, in the order in which they come. A piece is its kind, and then:
const (
	piecePlan   = 'p' // a Plan
	pieceZnodes = 'z' // a chunk of the tree, or nothing after the last
	piecePage   = 'r' // the index of its part, and a Page
	pieceSchema = 's' // a Schema
)

// Contents is what the pieces of a backup so far add up to.
type Contents struct {
	Plan   *Plan
	Parts  []Part
	Schema *Schema // nil until all parts are read
	Znodes int

	hasTree  bool
	progress []progress // beside Parts
}

type progress struct {
	next           []byte
	done           bool
	records, bytes int64
}

// Rest returns what is left to read of a part, if anything is.
func (c *Contents) Rest(part int) (PageRequest, bool) {
	p, at := c.Parts[part], c.progress[part]
	return PageRequest{c.Plan.Cluster, c.Plan.Epoch, p.Name, p.Shelf, at.next, p.End}, !at.done
}

// Size counts the records that a restore of the finished backup writes.
func (c *Contents) Size() (records, bytes int64) {
	for i, at := range c.progress {
		if _, kept := c.Schema.Family(c.Parts[i]); kept {
			records, bytes = records+at.records, bytes+at.bytes
		}
	}
	return records, bytes
}

// Restore returns what begins and ends a restore of the finished backup.
func (c *Contents) Restore() *Restore { return &Restore{c.Plan.ID, c.Plan.Zxid, *c.Schema} }

// Piece is the plan, a chunk of znodes, a page, or empty for the schema. Its bytes are its own.
type Piece struct {
	Plan   *Plan
	Znodes []byte
	Part   int
	Page
}

// add takes the next piece, unless it does not follow from those before.
func (c *Contents) add(b []byte) (p Piece, err error) {
	r := codec.NewReader(b)
	switch kind := r.Byte(); {
	case kind == piecePlan && c.Plan == nil:
		err = c.addPlan(r.Rest())
		return Piece{Plan: c.Plan}, err
	case kind == pieceZnodes && c.Plan != nil && !c.hasTree:
		p.Znodes = r.Rest()
		return p, c.addZnodes(p.Znodes)
	case kind == piecePage && c.hasTree:
		part := r.Uvarint()
		if p.Page, err = DecodePage(r.Rest()); err != nil {
			return p, err
		}
		if part >= uint64(len(c.Parts)) {
			return p, errors.New("a page belongs to no part of the plan")
		}
		p.Part = int(part)
		return p, c.addPage(p.Part, &p.Page)
	case kind == pieceSchema && c.hasTree && c.Schema == nil:
		return p, c.addSchema(r.Rest())
	}
	return p, errors.New("a piece is out of order")
}

func (c *Contents) addPlan(b []byte) error {
	plan := new(Plan)
	if err := Decode(b, plan); err != nil {
		return err
	}
	*c = Contents{Plan: plan, Parts: plan.Parts()}
	for _, p := range c.Parts {
		c.progress = append(c.progress, progress{next: p.Start})
	}
	return nil
}

func (c *Contents) addZnodes(b []byte) error {
	if b == nil {
		c.hasTree = true
		return nil
	}
	chunk, err := tree.ReadChunk(b)
	if err == nil {
		c.Znodes += chunk.Len()
	}
	return err
}

func (c *Contents) addPage(part int, page *Page) error {
	p, at := c.Parts[part], &c.progress[part]
	end := p.End
	if page.Next != nil {
		end = page.Next
	}
	lower, upper := record.Bounds(p.Name, p.Shelf, at.next, end)
	last := len(page.Records) - 1
	switch {
	case at.done,
		page.Next != nil && (bytes.Compare(page.Next, at.next) <= 0 || p.End != nil && bytes.Compare(page.Next, p.End) >= 0),
		last >= 0 && (bytes.Compare(page.Records[0].Key, lower) < 0 || bytes.Compare(page.Records[last].Key, upper) >= 0):
		return fmt.Errorf("a page of %s does not go on where the one before ended", Describe(p.Name))
	}
	*at = progress{bytes.Clone(page.Next), page.Next == nil, at.records + int64(last+1), at.bytes + int64(record.Size(page.Records))}
	return nil
}

func (c *Contents) addSchema(b []byte) error {
	schema := new(Schema)
	switch err := Decode(b, schema); {
	case err != nil:
		return err
	case schema.Cluster != c.Plan.Cluster:
		return fmt.Errorf("the backup was begun on cluster %s, and the schema is that of cluster %s", c.Plan.Cluster, schema.Cluster)
	case slices.ContainsFunc(c.progress, func(at progress) bool { return !at.done }):
		return errors.New("the schema comes before the last page")
	}
	c.Schema = schema
	return nil
}
