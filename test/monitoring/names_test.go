package monitoring

import (
	"net/http"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/test/harness"
)

const folder = "../../deploy/monitoring/"

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// scrape returns the metrics of a secure node that has met an error on each port that counts them.
func scrape(t *testing.T) string {
	n := harness.Start(t, harness.Options{Nodes: 1, Secure: true}).Nodes[0]
	_, err := n.Request(http.MethodGet, "/v1/kv/no/key", "")
	require.NoError(t, err)
	session, err := n.CQL().CreateSession()
	require.NoError(t, err)
	defer session.Close()
	require.Error(t, session.Query("no statement").Exec())
	reply, err := n.Request(http.MethodGet, "/metrics", "")
	require.NoError(t, err)
	return reply.Body
}

func TestEveryMetricThatIsNamedIsServed(t *testing.T) {
	served := map[string]bool{}
	for _, match := range regexp.MustCompile(`(?m)^(?:# TYPE )?(\w+)`).FindAllStringSubmatch(scrape(t), -1) {
		served[match[1]] = true
	}
	for _, path := range []string{folder + "alerts.yml", folder + "dashboard.json", "../../docs/monitoring.md"} {
		names := regexp.MustCompile(`\b(dynring|process|go)_\w*[a-z]\b`).FindAllString(read(t, path), -1)
		require.NotEmpty(t, names, path)
		for _, name := range names {
			require.True(t, served[name], "%s names %s, which no node serves", path, name)
		}
	}
}

func TestEveryAlertIsTestedAndDocumented(t *testing.T) {
	alerts := regexp.MustCompile(`alert: Dynring(\w+)`).FindAllStringSubmatch(read(t, folder+"alerts.yml"), -1)
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		require.Contains(t, read(t, "alerts_test.yml"), `alertname="Dynring`+alert[1]+`"`)
		require.Contains(t, read(t, "../../docs/monitoring.md"), "`"+alert[1]+"`")
	}
}
