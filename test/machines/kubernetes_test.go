//go:build netns

package machines

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"dynring/test/harness"
)

type statefulSet struct {
	Metadata struct{ Name string }
	Spec     struct {
		Replicas    int
		ServiceName string `yaml:"serviceName"`
		Template    struct{ Spec podSpec }
	}
}

type podSpec struct {
	Security struct {
		User  int `yaml:"runAsUser"`
		Group int `yaml:"runAsGroup"`
		Files int `yaml:"fsGroup"`
	} `yaml:"securityContext"`
	Containers []struct {
		Command []string
		Env     []struct {
			Name, Value string
			From        struct {
				Field map[string]string `yaml:"fieldRef"`
			} `yaml:"valueFrom"`
		}
		Probe struct {
			Get struct{ Scheme, Port, Path string } `yaml:"httpGet"`
		} `yaml:"readinessProbe"`
		Mounts []struct {
			Name     string
			Path     string `yaml:"mountPath"`
			ReadOnly bool   `yaml:"readOnly"`
		} `yaml:"volumeMounts"`
	}
	Volumes []struct {
		Name   string
		Secret struct {
			Mode int `yaml:"defaultMode"`
		}
	}
}

func readStatefulSet(t *testing.T) (set statefulSet) {
	for document := range strings.SplitSeq(readFile(t, "deploy/kubernetes.yaml"), "\n---\n") {
		if strings.Contains(document, "\nkind: StatefulSet\n") {
			require.NoError(t, yaml.Unmarshal([]byte(document), &set))
		}
	}
	require.Len(t, set.Spec.Template.Spec.Containers, 1)
	return set
}

// makeSecret runs the manual's "dynctl setup", and lays out the files as a kubelet does.
func makeSecret(t *testing.T, image image, pod podSpec) string {
	found := regexp.MustCompile(`\$ (dynctl setup .*)\n\$ kubectl create secret .* --from-file (\S+)`).FindStringSubmatch(readFile(t, "docs/deploying.md"))
	require.NotNil(t, found)
	secret := scratch(t)
	script(t, fmt.Sprintf(`HOME=$1 PATH=$2/usr/local/bin:$PATH; %s; cp -R %s $3/..data; cd $3
		chgrp -R %d ..data; chmod 750 ..data; chmod %o ..data/*; ln -s ..data/* .`, found[1], found[2], pod.Security.Files, pod.Volumes[0].Secret.Mode),
		t.TempDir(), image.root, secret)
	return secret
}

func followKubernetes(t *testing.T, image image) {
	set := readStatefulSet(t)
	pod := set.Spec.Template.Spec
	spec, secret := pod.Containers[0], makeSecret(t, image, pod)
	image.user = fmt.Sprint(pod.Security.User, ":", pod.Security.Group)
	podName := func(i int) string { return fmt.Sprint(set.Metadata.Name, "-", i) }
	var names, disks []string
	for i := range set.Spec.Replicas {
		names, disks = append(names, podName(i)+"."+set.Spec.ServiceName), append(disks, scratch(t))
		script(t, `chgrp $2 $1; chmod 2775 $1; mkdir -m 700 $1/lost+found`, disks[i], fmt.Sprint(pod.Security.Files))
	}
	machines := harness.Machines(t, append(names, "spare")...)

	pods, running := make([]container, len(names)), make([]*harness.Process, len(names))
	schedule := func(i int, m harness.Machine) {
		c, command := container{image: image, machine: m}, strings.Join(spec.Command, " ")
		fields := map[string]string{"metadata.name": podName(i), "status.podIP": m.IP.String()}
		for _, v := range spec.Env {
			value := v.Value + fields[v.From.Field["fieldPath"]]
			c.env, command = append(c.env, v.Name+"="+value), strings.ReplaceAll(command, "$("+v.Name+")", value)
		}
		for _, m := range spec.Mounts {
			c.mounts = append(c.mounts, mount{map[string]string{"data": disks[i], pod.Volumes[0].Name: secret}[m.Name], m.Path, m.ReadOnly})
		}
		pods[i], running[i] = c, c.start(t, strings.Fields(command)...)
	}
	awaitProbes := func() {
		for _, c := range pods {
			url := fmt.Sprintf("%s://%s:%s%s", spec.Probe.Get.Scheme, c.machine.IP, spec.Probe.Get.Port, spec.Probe.Get.Path)
			// Like a kubelet, it takes any certificate.
			require.NoError(t, harness.Await(func() error {
				return harness.Run(harness.Command("curl", "-sSk", "--noproxy", "*", "--fail-with-body", url)).Err()
			}))
		}
	}
	for i := range pods {
		schedule(i, machines[i])
	}
	awaitProbes()
	pods[0].run(t, "dynctl", "put", "carts", "alice", "book")
	require.Contains(t, harness.Run(pods[0].program("dynctl", "get", "carts", "alice", "--password-file=")).Stderr, "needs a login")

	// A pod comes back at another address, while its name still leads to the old one.
	require.NoError(t, running[0].Stop())
	schedule(0, machines[len(pods)])
	awaitProbes()
	require.NoError(t, harness.Await(func() error { return harness.Run(pods[1].program("dynctl", "get", "carts", "alice", "--r=all")).Err() }))
	for _, p := range running {
		require.NotContains(t, p.Log(), "name no setting")
	}
}
