//go:build netns

package machines

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/test/harness"
)

// image is what deploy/Dockerfile describes, made without Docker.
type image struct {
	root, user string
	command    []string
}

// buildImage carries out the first stage's last RUN, and the second stage.
func buildImage(t *testing.T) image {
	dockerfile := strings.ReplaceAll(readFile(t, "deploy/Dockerfile"), "\\\n", "")
	out, i := scratch(t), image{root: scratch(t)}
	stages := regexp.MustCompile(`(?s).*\nRUN ([^\n]*)\n+FROM scratch\n(.*)`).FindStringSubmatch(dockerfile)
	require.NotNil(t, stages)
	root, err := harness.Root()
	require.NoError(t, err)
	script(t, `cd "$1"; VERSION=0.1.0; `+strings.ReplaceAll(stages[1], "/out", out), root)

	copyStep := regexp.MustCompile(`^--from=build (?:--chown=(\S+) )?/out(\S+) (\S+)$`)
	for line := range strings.Lines(stages[2]) {
		switch instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " "); instruction {
		case "COPY":
			step := copyStep.FindStringSubmatch(rest)
			require.NotNil(t, step, line)
			script(t, `mkdir -p $3; cp -R $2/. $3; chown -R ${1:-0:0} $3`, step[1], out+step[2], i.root+step[3])
		case "USER":
			i.user = rest
		case "CMD":
			require.NoError(t, json.Unmarshal([]byte(rest), &i.command))
		default:
			require.Contains(t, []string{"#", "EXPOSE"}, instruction)
		}
	}
	return i
}

type mount struct {
	source, target string
	readOnly       bool
}

// container runs programs on a machine's network, in a read-only copy of the image.
type container struct {
	image
	machine harness.Machine
	env     []string
	mounts  []mount
}

func (c container) program(args ...string) *exec.Cmd {
	steps := fmt.Sprintf("cd %s; mkdir -p etc proc; touch etc/hosts\n", c.root)
	binds := "mount --bind -o ro . $PWD; cd $PWD; mount --bind /etc/hosts etc/hosts; mount -t proc proc proc\n"
	for _, m := range c.mounts {
		steps += fmt.Sprintf("mkdir -p .%s\n", m.target)
		binds += fmt.Sprintf("mount --bind -o %s %s .%s\n", map[bool]string{true: "ro", false: "rw"}[m.readOnly], m.source, m.target)
	}
	user, group, _ := strings.Cut(c.user, ":")
	// setpriv comes first, since only it can have the program end with the test.
	steps += binds + fmt.Sprintf(`exec env -i PATH=%s %s setpriv --reuid=%s --regid=%s --clear-groups --pdeathsig=keep \
		--inh-caps=+sys_chroot --ambient-caps=+sys_chroot chroot . "$@"`, systemPath, strings.Join(c.env, " "), user, group)
	return c.machine.Command(append([]string{"sh", "-ec", steps, "sh"}, args...)...)
}

func (c container) run(t *testing.T, args ...string) string {
	t.Helper()
	out := harness.Run(c.program(args...))
	require.NoError(t, out.Err(), args)
	return out.Stdout
}

func (c container) start(t *testing.T, args ...string) *harness.Process {
	p, err := harness.StartProcess(c.program(args...), filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	t.Cleanup(func() { endService(t, c.machine.Name, p) })
	return p
}

func TestTheFilesForContainers(t *testing.T) {
	image := buildImage(t)
	t.Run("Compose", func(t *testing.T) { followCompose(t, image) })
	t.Run("Kubernetes", func(t *testing.T) { followKubernetes(t, image) })
}
