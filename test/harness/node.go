package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"dynring/status"
)

// A Node is one dynd. Changes to its fields take effect at its next start.
type Node struct {
	*Process // the latest run; nil before the first
	Address
	Name    string
	DataDir string
	Flags   []string // they beat all others
	Env     []string
	Under   []string // a program and arguments that go before dynd's, and that must end by becoming dynd

	cluster *Cluster
}

// Launch starts the process and waits for nothing.
func (n *Node) Launch() error {
	if n.Running() {
		return fmt.Errorf("%s is running already", n.Name)
	}
	dynd, err := Binary("dynd")
	if err != nil {
		return err
	}
	c := n.cluster
	args := append(n.Address.Flags(), "--name="+n.Name, "--data-dir="+n.DataDir)
	if !c.options.DefaultMemory {
		args = append(args, "--memory=64MiB")
	}
	if c.options.Patient {
		args = append(args, "--request-timeout=1m", "--election-timeout=5s")
	}
	if c.Credentials != nil {
		args = append(args, c.Credentials.serverFlags()...)
	}
	args = slices.Concat(n.Under, []string{dynd}, args, c.options.Flags, n.Flags)
	cmd := Command(args[0], args[1:]...)
	// As a variable, because a second --join would add to the first.
	cmd.Env = slices.Concat(cmd.Env, []string{"DYNRING_JOIN=" + strings.Join(c.Join, ",")}, n.Env)
	n.Process, err = StartProcess(cmd, filepath.Join(c.dir, n.Name+".log"))
	return err
}

// Start starts the process and waits until the node is ready.
func (n *Node) Start() error {
	if err := n.Launch(); err != nil {
		return err
	}
	return n.AwaitReady()
}

// Wipe kills the node and deletes its data.
func (n *Node) Wipe() error {
	n.Kill()
	return os.RemoveAll(n.DataDir)
}

// AwaitReady waits for /readyz. It fails at once if the process ends.
func (n *Node) AwaitReady() error {
	return Await(func() error {
		if !n.Running() {
			return fmt.Errorf("%s: %w; its log ends:\n%s", n.Name, errEnded, lastLines(n.Log(), 5))
		}
		_, err := n.get("/readyz")
		return err
	})
}

// AwaitUp waits until this node sees the other as up, or as down.
func (n *Node) AwaitUp(other *Node, up bool) error {
	return Await(func() error {
		report, err := n.Status()
		if err == nil && !slices.ContainsFunc(report.Nodes, func(s status.Node) bool { return s.Name == other.Name && s.Up == up }) {
			err = fmt.Errorf("%s does not see %s with up=%t: %+v", n.Name, other.Name, up, report)
		}
		return err
	})
}

// Status returns the node's view of the cluster.
func (n *Node) Status() (report status.Cluster, err error) {
	err = n.GetJSON("/v1/status", &report)
	return report, err
}

// GetJSON decodes the reply to a GET into v.
func (n *Node) GetJSON(path string, v any) error {
	body, err := n.get(path)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(body), v)
}

// URL returns the root of the node's HTTP API, with no final slash.
func (n *Node) URL() string {
	if n.cluster.Credentials != nil {
		return "https://" + n.Addr("http")
	}
	return "http://" + n.Addr("http")
}

// A Reply is an HTTP response, read to its end.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Request sends one HTTP request, as admin where that is needed. Headers are pairs of name and value.
func (n *Node) Request(method, path, body string, headers ...string) (Reply, error) {
	request, err := http.NewRequest(method, n.URL()+path, strings.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	if credentials := n.cluster.Credentials; credentials != nil {
		request.SetBasicAuth("admin", credentials.Password)
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := n.cluster.http.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return Reply{response.StatusCode, response.Header, string(text)}, err
}

func (n *Node) get(path string) (string, error) {
	reply, err := n.Request(http.MethodGet, path, "")
	if err == nil && reply.Status != http.StatusOK {
		err = fmt.Errorf("%s: GET %s: %d %s", n.Name, path, reply.Status, reply.Body)
	}
	return reply.Body, err
}

// CtlCommand prepares dynctl, aimed at this node, for Run or StartProcess.
func (n *Node) CtlCommand(args ...string) *exec.Cmd {
	dynctl, _ := Binary("dynctl") // a node exists only after the build has succeeded
	flags := []string{"--addr=" + n.Addr("http")}
	if credentials := n.cluster.Credentials; credentials != nil {
		flags = append(flags, "--user=admin", "--password-file="+credentials.PasswordFile, "--ca="+credentials.CAFile)
	}
	return Command(dynctl, append(flags, args...)...)
}

// Ctl runs dynctl against this node.
func (n *Node) Ctl(args ...string) Output { return Run(n.CtlCommand(args...)) }

func lastLines(text string, count int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}
