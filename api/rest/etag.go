package rest

import (
	"slices"
	"strings"
)

const ifMatch, ifNoneMatch = "If-Match", "If-None-Match"

// entityTags is the value of If-Match or If-None-Match.
type entityTags struct {
	any  bool     // it is *
	tags []string // without their quotes
}

func (c *call) entityTags(header string) (*entityTags, error) {
	values := c.r.Header[header]
	if values == nil || values[0] == "*" {
		return &entityTags{any: values != nil}, nil
	}
	var list entityTags
	for text := range strings.SplitSeq(values[0], ",") {
		text = strings.TrimSpace(text)
		if header == ifNoneMatch {
			text = strings.TrimPrefix(text, "W/") // A proxy that compresses makes tags weak.
		}
		tag := strings.Trim(text, `"`)
		if text != quoteTag(tag) {
			return nil, invalid(`%s holds %.60q; give * or the ETag of a reply with its quotes, as in "17"`, header, text)
		}
		list.tags = append(list.tags, tag)
	}
	return &list, nil
}

func (e *entityTags) given() bool { return e.any || e.tags != nil }

// match takes * for the first tag that it is shown, so that a wait ends at the next change.
func (e *entityTags) match(tag string) bool {
	if e.any && e.tags == nil {
		e.tags = []string{tag}
	}
	return slices.Contains(e.tags, tag)
}

func quoteTag(tag string) string { return `"` + tag + `"` }

func (c *call) setETag(tag string) { c.w.Header()["ETag"] = []string{quoteTag(tag)} }
