package rest

import (
	"net/http"
	"slices"

	"dynring/api/wire"
	"dynring/auth"
	"dynring/kv"
	"dynring/quorum"
)

func listRoutes(store KV) []route {
	a := keyAPI{store}
	return []route{
		{method: http.MethodGet, pattern: "/v1/kv/{bucket}", params: []string{"prefix", "limit", "cursor", "r"}, needs: onFirstArg(auth.Read, auth.Bucket), serve: a.listKeys},
		{method: http.MethodGet, pattern: "/v1/kv", needs: anyLogin, serve: a.listBuckets},
	}
}

func (a keyAPI) listKeys(c *call) (err error) {
	options := kv.ListOptions{Prefix: c.query.Get("prefix"), Cursor: c.query.Get("cursor")}
	if options.Limit, err = param(c, "limit", countUpTo(kv.MaxListLimit)); err != nil {
		return err
	}
	if options.Level, err = param(c, "r", quorum.ParseLevel); err != nil {
		return err
	}
	page, err := a.store.List(c.r.Context(), c.args[0], options)
	if err != nil {
		return err
	}
	body := wire.KeyPage{Keys: make([]wire.Key, len(page.Keys)), Cursor: page.Cursor}
	size := 0
	for i, key := range page.Keys {
		body.Keys[i] = wire.NewKey(key)
		size += len(key)
	}
	if err := c.lease.grow(2 * size); err != nil {
		return err
	}
	return c.replyJSON(http.StatusOK, body)
}

func (a keyAPI) listBuckets(c *call) error {
	names, err := a.store.Buckets(c.r.Context())
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !c.login.Can(auth.Read, auth.Bucket(name)) })
	return c.replyJSON(http.StatusOK, wire.NewBucketList(names))
}
