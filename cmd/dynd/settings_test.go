package main

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"dynring/cmd/internal/textfile"
	"dynring/node"
)

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func load(args ...string) (*settings, error) {
	s := defaultSettings()
	if err := s.flags.Parse(args); err != nil {
		return nil, err
	}
	return s, s.load()
}

func mustLoad(t *testing.T, args ...string) node.Config {
	t.Helper()
	s, err := load(args...)
	require.NoError(t, err)
	return s.node
}

// savedForms returns a text as editors on several systems save it.
func savedForms(t *testing.T, text string) []string {
	t.Helper()
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	require.NoError(t, err)
	return []string{text, strings.TrimSpace(text), text + "\n\n", windows, "\ufeff" + windows, wide}
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	t.Setenv("DYNRING_CONFIG", writeFile(t, "d.yaml", "name: file\nzone: file\ndata-dir: file\njoin: [file]\n"))
	t.Setenv("DYNRING_NAME", "variable")
	t.Setenv("DYNRING_ZONE", "variable")
	t.Setenv("DYNRING_JOIN", "a, b:9,")
	c := mustLoad(t, "--name", "flag")
	require.Equal(t, []string{"flag", "variable", "file"}, []string{c.Name, c.Zone, c.DataDir})
	require.Equal(t, []string{"a:7072", "b:9"}, c.Join)
	require.Equal(t, node.DefaultConfig().Memory, c.Memory)
}

func TestEveryFormatAndSavedFormGivesTheSameSettings(t *testing.T) {
	want := mustLoad(t, "--name=010", "--listen=127.0.0.9", "--http-port=08080", "--join=a,::1,[::2]:9",
		"--memory=1.5GiB", "--hint-limit=0", "--request-timeout=2s", "--plaintext")
	require.Equal(t, netip.MustParseAddr("127.0.0.9"), want.Listen)
	require.Equal(t, []string{"a:7072", "[::1]:7072", "[::2]:9"}, want.Join)
	require.Equal(t, []any{8080, int64(3 << 29), int64(0), 2 * time.Second}, []any{want.HTTPPort, want.Memory, want.HintLimit, want.RequestTimeout})
	for name, text := range map[string]string{
		"d.yaml": "---\nName: 010\nzone:\nlisten: 127.0.0.9\nhttp-port: 8080\njoin:\n- a\n- ::1\n- '[::2]:9'\nmemory: 1.5 gib\nhint-limit: 0\nrequest-timeout: 2s\nplaintext: True\n",
		"d.TOML": "name = '010'\nlisten = '127.0.0.9'\nHTTP-PORT = 8080\njoin = 'a,::1,[::2]:9'\nmemory = '1536MiB'\nhint-limit = 0\nrequest-timeout = '2s'\nplaintext = true\n",
		"d.json": `{"name": "010", "listen": "127.0.0.9", "http-port": 8080, "join": ["a", "::1", "[::2]:9"],` + "\n" + `"memory": "1.5GiB", "hint-limit": 0, "request-timeout": "2s", "plaintext": true}`,
	} {
		for _, form := range savedForms(t, text) {
			require.Equal(t, want, mustLoad(t, "--config", writeFile(t, name, form)), "%s: %q", name, form)
		}
	}
}

func TestBadFilesAreRefusedWithTheCause(t *testing.T) {
	for _, c := range []struct{ name, text, cause string }{
		{"d.yaml", "data_dir: x", `unknown key "data_dir"; did you mean "data-dir"?`},
		{"d.yaml", "tls: {}", `unknown key "tls"`},
		{"d.yaml", "secret: hunter2", `did you mean "secret-file"?`},
		{"d.yaml", "name: a\nNAME: b", "the same key"},
		{"d.yaml", "name: a\nname: b", "already defined"},
		{"d.yaml", "name: a\n---\nname: b", "more than one YAML document"},
		{"d.yaml", "name: [a, b]", "name: want one plain value"},
		{"d.yaml", "config: other.yaml", "cannot name another"},
		{"d.yaml", "request-timeout: 5", "missing unit"},
		{"d.yaml", "memory: 512", "with a unit"},
		{"d.yaml", "memory: 1,5GiB", "with a unit"},
		{"d.yaml", "memory: -1GiB", "with a unit"},
		{"d.yaml", "plaintext: maybe", "true or false"},
		{"d.yaml", "join: a b", "separate entries with commas"},
		{"d.yaml", "join: http://a:7072", "not HOST or HOST:PORT"},
		{"d.yaml", "join: a:70000", "not HOST or HOST:PORT"},
		{"d.yaml", "zk-anonymous: [10.1.2.3/8]", "10.1.2.3/32 for one machine"},
		{"d.yaml", "tls-cert: cert.pem", "go together"},
		{"d.yaml", strings.Repeat("#", textfile.MaxSize+1), "larger than 1 MiB"},
		{"d.toml", "request-timeout = 5", "missing unit"},
		{"d.toml", "zone = 1.10", "in quotes"},
		{"d.json", `{"replicas": 2.9}`, "whole number"},
		{"d.json", `{"replicas": true}`, "whole number"},
		{"d.json", `{"replicas": -1}`, "whole number"},
		{"d.json", "{\n\"zone\": \"a\",\n}", "line 3: invalid character"},
		{"d.json", "", "line 1: unexpected end"},
		{"d.toml", "zone = 'a'\nname = b", "line 2: "},
		{"d.ini", "name=a", "must end in .yaml"},
	} {
		_, err := load("--config", writeFile(t, c.name, c.text))
		require.ErrorContains(t, err, c.cause)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestVariablesAreNamedWhenBadOrUnknown(t *testing.T) {
	t.Setenv("DYNRING_SERVICE_HOST", "x")
	t.Setenv("DYNRING_ZONE", "a")
	s, err := load()
	require.NoError(t, err)
	require.Contains(t, s.unknownVariables(), "DYNRING_SERVICE_HOST")
	require.NotContains(t, s.unknownVariables(), "DYNRING_ZONE")

	t.Setenv("DYNRING_MEMORY", "512")
	_, err = load()
	require.ErrorContains(t, err, `DYNRING_MEMORY: "512": want a size with a unit`)
}

func TestSecretsAreTheSameHoweverTheyAreSaved(t *testing.T) {
	half := strings.Repeat("s", 32)
	for _, form := range savedForms(t, half+"\n"+half+"\n") {
		require.Equal(t, half+half, string(mustLoad(t, "--secret-file", writeFile(t, "secret", form)).Secret))
	}
	for _, form := range savedForms(t, "två små ord\n") {
		require.Equal(t, "två små ord", mustLoad(t, "--admin-password-file", writeFile(t, "password", form)).AdminPassword)
	}
	for text, cause := range map[string]string{"\n": "is empty", "one\ntwo\n": "one line", "tv\xe5": "UTF-8"} {
		_, err := load("--admin-password-file", writeFile(t, "password", text))
		require.ErrorContains(t, err, cause)
	}
}

func TestASecretsVariableRanksBetweenFlagAndFile(t *testing.T) {
	passwordFile := writeFile(t, "password", "from the file")
	settingsFile := writeFile(t, "d.yaml", "admin-password-file: "+passwordFile)
	t.Setenv(passwordVariable, "from the variable")
	require.Equal(t, "from the variable", mustLoad(t, "--config", settingsFile).AdminPassword)
	require.Equal(t, "from the file", mustLoad(t, "--admin-password-file", passwordFile).AdminPassword)

	t.Setenv("DYNRING_ADMIN_PASSWORD_FILE", passwordFile)
	_, err := load()
	require.ErrorContains(t, err, "keep one")
}

func TestEverySettingIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/running.md")
	require.NoError(t, err)
	for usage := range strings.SplitSeq(strings.TrimSpace(defaultSettings().flags.FlagUsages()), "\n") {
		require.True(t, strings.Contains(string(page), "`"+strings.Fields(usage)[0]+"`"), "docs/running.md lacks %s", usage)
	}
}
