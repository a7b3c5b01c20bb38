package main

import (
	"bytes"
	"cmp"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// maxLinkSize leaves out what is data in the guise of a link, and could be too long for a key.
const maxLinkSize = 8 << 10

// rowOf gives the key of a page: its host reversed, so that a domain's pages lie together,
// and then its path. https://pkg.go.dev/std is dev.go.pkg/std.
func rowOf(address *url.URL) string {
	row := reversed(address.Hostname())
	if port := address.Port(); port != "" {
		row += "/:" + port
	}
	page := *address
	if folder, ok := strings.CutSuffix(page.Path, "/index.html"); ok {
		page.Path = folder + "/"
	}
	return row + page.RequestURI()
}

func reversed(host string) string {
	labels := strings.Split(strings.ToLower(strings.Trim(host, ".")), ".")
	slices.Reverse(labels)
	return strings.Join(labels, ".")
}

// page is what the table keeps of a document beside its bytes.
type page struct {
	title string
	links map[string]string // the text of the first link to each other page, by its row
}

func parsePage(address *url.URL, contents []byte) (page, error) {
	root, err := html.Parse(bytes.NewReader(contents))
	if err != nil {
		return page{}, err
	}
	p, self := page{links: map[string]string{}}, rowOf(address)
	for node := range root.Descendants() {
		switch node.DataAtom {
		case atom.Title, atom.H1, atom.H2:
			p.title = cmp.Or(p.title, textOf(node))
		case atom.A:
			if row := targetOf(address, node); row != "" && row != self {
				p.links[row] = cmp.Or(p.links[row], textOf(node))
			}
		}
	}
	return p, nil
}

// targetOf returns the row that a link leads to, or "" if that is no web page.
func targetOf(from *url.URL, link *html.Node) string {
	for _, attribute := range link.Attr {
		if attribute.Key != "href" || len(attribute.Val) > maxLinkSize {
			continue
		}
		if to, err := from.Parse(strings.TrimSpace(attribute.Val)); err == nil && isWeb(to) {
			return rowOf(to)
		}
	}
	return ""
}

func isWeb(address *url.URL) bool {
	return (address.Scheme == "http" || address.Scheme == "https") && address.Hostname() != ""
}

func textOf(node *html.Node) string {
	var text strings.Builder
	for part := range node.Descendants() {
		if part.Type == html.TextNode {
			text.WriteString(part.Data)
		}
	}
	return strings.Join(strings.Fields(text.String()), " ")
}
