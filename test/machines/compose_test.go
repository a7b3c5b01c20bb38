//go:build netns

package machines

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"dynring/test/harness"
)

type composeService struct {
	Command, Entrypoint, Ports []string
	Environment                map[string]string
	Healthcheck                struct{ Test []string }
	Volumes                    []struct {
		Source, Target string
		ReadOnly       bool `yaml:"read_only"`
		Volume         struct{ Subpath string }
	}
}

func followCompose(t *testing.T, image image) {
	var file struct{ Services map[string]composeService }
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, "deploy/compose.yaml")), &file))
	nodes, volumes := []string{"db1", "db2", "db3"}, scratch(t)
	containers := map[string]container{}
	for _, m := range harness.Machines(t, append([]string{"setup", "dynctl"}, nodes...)...) {
		c, service := container{image: image, machine: m}, file.Services[m.Name]
		for name, value := range service.Environment {
			c.env = append(c.env, name+"="+value)
		}
		for _, v := range service.Volumes {
			// A new volume is a copy of what the image has in its place.
			script(t, `test -e $2 || cp -a $1 $2`, image.root+v.Target, filepath.Join(volumes, v.Source))
			c.mounts = append(c.mounts, mount{filepath.Join(volumes, v.Source, v.Volume.Subpath), v.Target, v.ReadOnly})
		}
		for _, port := range service.Ports {
			require.Regexp(t, `^127\.0\.0\.1:`, port)
		}
		containers[m.Name] = c
	}
	require.Len(t, file.Services, len(containers))

	up := func() (running []*harness.Process) {
		containers["setup"].run(t, file.Services["setup"].Command...)
		for _, name := range nodes {
			running = append(running, containers[name].start(t, image.command...))
		}
		for _, name := range nodes {
			check := file.Services[name].Healthcheck.Test
			require.Equal(t, "CMD", check[0], "the image has no shell")
			require.NoError(t, harness.Await(func() error { return harness.Run(containers[name].program(check[1:]...)).Err() }))
		}
		return running
	}
	dynctl := func(args ...string) string {
		return containers["dynctl"].run(t, append(file.Services["dynctl"].Entrypoint, args...)...)
	}
	running := up()
	dynctl("put", "carts", "alice", "book")
	for _, p := range running {
		require.NoError(t, p.Stop())
	}
	up()
	require.Contains(t, dynctl("get", "carts", "alice"), "book")
	stranger := containers["db1"].program("dynctl", "get", "carts", "alice", "--ca=/etc/dynring/ca.pem")
	require.Contains(t, harness.Run(stranger).Stderr, "needs a login")
}
