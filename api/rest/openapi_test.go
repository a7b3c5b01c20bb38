package rest

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOpenAPIDescribesExactlyWhatIsServed(t *testing.T) {
	type parameter struct {
		Ref      string `json:"$ref"`
		Name, In string
	}
	var document struct {
		Paths      map[string]map[string]struct{ Parameters []parameter }
		Components map[string]map[string]json.RawMessage
	}
	body := serve(t, Config{}).do("GET", "/v1/openapi.json", "").body
	require.NoError(t, json.Unmarshal([]byte(body), &document))
	for _, ref := range regexp.MustCompile(`"#/components/(\w+)/(\w+)"`).FindAllStringSubmatch(body, -1) {
		require.Contains(t, document.Components[ref[1]], ref[2])
	}

	described := map[string][]string{}
	for path, operations := range document.Paths {
		for method, operation := range operations {
			var inputs []string
			for _, p := range operation.Parameters {
				if name, ok := strings.CutPrefix(p.Ref, "#/components/parameters/"); ok {
					require.NoError(t, json.Unmarshal(document.Components["parameters"][name], &p))
				}
				inputs = append(inputs, p.Name)
			}
			described[strings.ToUpper(method)+" "+path] = slices.Sorted(slices.Values(inputs))
		}
	}

	served := map[string][]string{}
	for _, r := range New(Config{}).router {
		inputs := slices.Concat(r.params, r.headers)
		for _, segment := range r.segments {
			if isWildcard(segment) {
				inputs = append(inputs, strings.Trim(segment, "{.}"))
			}
		}
		served[strings.ReplaceAll(r.String(), "...", "")] = slices.Sorted(slices.Values(inputs))
	}
	require.Equal(t, served, described)
}
