package rest

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"dynring/api/wire"
	"dynring/auth"
	"dynring/coordination/config"
)

type configAPI struct {
	entries *config.Service
	waiting *waitingRoom
}

func configRoutes(entries *config.Service, waiting *waitingRoom) []route {
	const pattern = "/v1/config/{path...}"
	a := configAPI{entries, waiting}
	onRead, onWrite := []string{ifNoneMatch}, []string{ifMatch, ifNoneMatch}
	return []route{
		{method: http.MethodGet, pattern: pattern, params: []string{"wait"}, headers: onRead, needs: onFirstArg(auth.Read, auth.Config), serve: a.get},
		{method: http.MethodPut, pattern: pattern, params: []string{"lease"}, headers: onWrite, body: true, needs: onFirstArg(auth.Write, auth.Config), serve: a.put},
		{method: http.MethodDelete, pattern: pattern, params: []string{"lease"}, headers: onWrite, needs: onFirstArg(auth.Write, auth.Config), serve: a.delete},
		{method: http.MethodGet, pattern: "/v1/config", params: []string{"prefix", "cursor", "wait"}, headers: onRead, needs: onPrefix(auth.Read, auth.Config), serve: a.list},
	}
}

var errNoSuchEntry = &httpError{http.StatusNotFound, wire.CodeNotFound, "no configuration entry has that path"}

func (a configAPI) get(c *call) error {
	var entry config.Entry
	unchanged, err := a.watch(c, func(ctx context.Context, wait time.Duration, known func(string) bool) (_ string, err error) {
		entry, err = a.entries.Get(ctx, c.args[0], wait, func(e config.Entry) bool { return known(tagOf(e.Version)) })
		return tagOf(entry.Version), err
	})
	switch {
	case err != nil:
		return err
	// To HTTP, * never matches what does not exist.
	case entry.Version == config.Absent && (!unchanged || c.header(ifNoneMatch) == "*"):
		return errNoSuchEntry
	case unchanged:
		c.w.WriteHeader(http.StatusNotModified)
		return nil
	}
	return c.replyValue("", entry.Value)
}

func (a configAPI) list(c *call) error {
	after, err := c.nameCursor()
	if err != nil {
		return err
	}
	var page config.Page
	unchanged, err := a.watch(c, func(ctx context.Context, wait time.Duration, known func(string) bool) (_ string, err error) {
		page, err = a.entries.List(ctx, c.query.Get("prefix"), after, wait, known)
		return page.Tag, err
	})
	if err != nil {
		return err
	}
	if unchanged {
		c.w.WriteHeader(http.StatusNotModified)
		return nil
	}
	size := 0
	for _, e := range page.Entries {
		size += len(e.Path) + len(e.Value)
	}
	if err := c.lease.grow(2 * size); err != nil {
		return err
	}
	body := wire.ConfigPage{Entries: make([]wire.ConfigEntry, len(page.Entries))}
	for i, e := range page.Entries {
		body.Entries[i] = wire.ConfigEntry{Path: e.Path, Value: wire.NewValue(e.Value), ETag: quoteTag(tagOf(e.Version))}
	}
	if page.More {
		body.Cursor = c.cursorAfter(page.Entries[len(page.Entries)-1].Path)
	}
	return c.replyJSON(http.StatusOK, body)
}

// watch serves If-None-Match and wait around a read that returns a tag, and sets the ETag.
func (a configAPI) watch(c *call, read func(ctx context.Context, wait time.Duration, known func(tag string) bool) (string, error)) (unchanged bool, err error) {
	seen, err := c.entityTags(ifNoneMatch)
	if err != nil {
		return false, err
	}
	err = a.waiting.admit(c, func(ctx context.Context, wait time.Duration) error {
		if wait > 0 && !seen.given() {
			return invalid("wait needs If-None-Match: the ETag of the last reply, or * for any change from now on")
		}
		tag, err := read(ctx, wait, seen.match)
		if err == nil {
			c.setETag(tag)
			c.w.Header().Set("Cache-Control", "no-cache")
			unchanged = seen.match(tag)
		}
		return err
	})
	return unchanged, err
}

func (a configAPI) put(c *call) error {
	conditions, err := conditionsOf(c)
	if err != nil {
		return err
	}
	value, err := c.readBody(wire.MaxConfigValueSize)
	if err != nil {
		return err
	}
	version, err := a.entries.Set(c.r.Context(), c.args[0], value, conditions)
	if err == nil {
		c.setETag(tagOf(version))
		c.w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (a configAPI) delete(c *call) error {
	conditions, err := conditionsOf(c)
	if err != nil {
		return err
	}
	if err = a.entries.Delete(c.r.Context(), c.args[0], conditions); err == nil {
		c.w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func conditionsOf(c *call) (conditions config.Conditions, err error) {
	if conditions.Lease, err = param(c, "lease", func(text string) (string, error) { return text, nil }); err != nil {
		return conditions, err
	}
	wanted, err := c.entityTags(ifMatch)
	if err != nil {
		return conditions, err
	}
	switch unwanted, given := c.r.Header[ifNoneMatch]; {
	case given && wanted.given():
		return conditions, invalid("give If-Match or If-None-Match, not both")
	case given && unwanted[0] != "*":
		return conditions, invalid("on a write, If-None-Match takes only *; to replace a known version, use If-Match")
	case given:
		conditions.Versions = []config.Version{config.Absent}
	case wanted.any:
		conditions.Versions = []config.Version{config.Present}
	}
	for _, tag := range wanted.tags {
		conditions.Versions = append(conditions.Versions, versionOf(tag))
	}
	return conditions, nil
}

func tagOf(v config.Version) string { return strconv.FormatUint(uint64(v), 10) }

// versionOf takes a tag that no node made for a version that no entry has.
func versionOf(tag string) config.Version {
	if n, err := strconv.ParseUint(tag, 10, 63); err == nil && tagOf(config.Version(n)) == tag {
		return config.Version(n)
	}
	return config.Present - 1
}
