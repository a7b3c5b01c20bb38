package rest

import (
	"embed"
	"fmt"
	"io/fs"
	"net/http"

	"go.yaml.in/yaml/v3"
)

// Each group of routes is described in a file of its own. Together they make one document.
//
//go:embed openapi/*.yaml
var openAPIFiles embed.FS

func openAPIRoutes() []route {
	return []route{{method: http.MethodGet, pattern: "/v1/openapi.json", needs: anyLogin, serve: func(c *call) error {
		document, err := openAPIDocument()
		if err != nil {
			return err
		}
		return c.replyJSON(http.StatusOK, document)
	}}}
}

func openAPIDocument() (map[string]any, error) {
	names, err := fs.Glob(openAPIFiles, "openapi/*")
	if err != nil {
		return nil, err
	}
	document := map[string]any{}
	for _, name := range names {
		text, err := openAPIFiles.ReadFile(name)
		if err != nil {
			return nil, err
		}
		var part map[string]any
		if err := yaml.Unmarshal(text, &part); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		mergeInto(document, part)
	}
	return document, nil
}

func mergeInto(document, part map[string]any) {
	for name, value := range part {
		into, wasMap := document[name].(map[string]any)
		from, isMap := value.(map[string]any)
		if wasMap && isMap {
			mergeInto(into, from)
		} else {
			document[name] = value
		}
	}
}
