package config

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"dynring/coordination"
	"dynring/coordination/tree"
)

// A page ends after PageSize entries, or once its values reach PageBytes.
const (
	PageSize  = 1000
	PageBytes = 4 << 20
)

// Page is part of the entries whose paths start with a prefix, in the order of their paths.
type Page struct {
	Entries []Entry
	More    bool
	// Tag stands for all entries with the prefix: equal tags mean equal entries and versions.
	Tag string
}

// List returns the page that follows the path after. For up to wait, it holds back one whose
// tag known accepts.
func (s *Service) List(ctx context.Context, prefix, after string, wait time.Duration, known func(tag string) bool) (Page, error) {
	if prefix != "" && checkPath(prefix) != nil && checkPath(prefix+"x") != nil {
		return Page{}, checkPath(prefix)
	}
	var page Page
	err := s.watch(ctx, tree.Parent(znodeOf(prefix)), wait, func(v coordination.View) bool {
		// Versions only grow, so a write raises the newest, and deletes alone lower the count.
		newest, count := Absent, 0
		page.Entries = page.Entries[:0]
		visit(v, prefix, func(e Entry) {
			newest, count = max(newest, e.Version), count+1
			if e.Path > after {
				page.Entries = append(page.Entries, e)
			}
		})
		page.Tag = fmt.Sprintf("%d-%d", newest, count)
		return wait > 0 && known(page.Tag)
	})
	if err != nil {
		return Page{}, err
	}
	slices.SortFunc(page.Entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	size := 0
	for i, e := range page.Entries {
		if i == PageSize || size >= PageBytes {
			page.Entries, page.More = page.Entries[:i], true
			break
		}
		size += len(e.Value)
	}
	return page, nil
}

// visit calls each for every entry whose path starts with prefix.
func visit(v coordination.View, prefix string, each func(Entry)) {
	start := znodeOf(prefix)
	for znode, n := range v.Descendants(tree.Parent(start)) {
		if n.Hidden() != "" && strings.HasPrefix(znode, start) {
			each(entryOf(znode[len(tree.ConfigPath)+1:], n))
		}
	}
}
