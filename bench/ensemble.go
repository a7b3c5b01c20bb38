package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"dynring/test/harness"
)

// warmUp is the load that lets a JVM compile its hot paths before anything is measured.
const warmUp = "10s"

// An ensemble is three warmed-up servers that speak ZooKeeper's protocol, and can be restarted.
type ensemble struct {
	*harness.Cluster
	name   string
	launch func(*harness.Node) error
}

// eachEnsemble lends use dynring and then, unless -peers is off, ZooKeeper.
func (b *bench) eachEnsemble(use func(ensemble) error, dyndFlags ...string) error {
	for _, name := range []string{"dynring", "zookeeper"} {
		if name != "dynring" && !b.peers {
			continue
		}
		err := b.withLayout(harness.Options{Flags: dyndFlags}, func(c *harness.Cluster) error {
			e, warm := ensemble{c, name, (*harness.Node).Launch}, "1s"
			if name == "zookeeper" {
				e.launch, warm = func(n *harness.Node) error { return launchZooKeeper(c, n) }, warmUp
			}
			if err := e.start(c.Nodes...); err != nil {
				return err
			}
			if _, err := b.load("zookeeper", c.Nodes, "-warmup", warm, "-for", "100ms"); err != nil {
				return err
			}
			return use(e)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// launchZooKeeper runs Debian's ZooKeeper in a node's place, with the yardstick's settings
// and no limit on connections.
func launchZooKeeper(c *harness.Cluster, n *harness.Node) (err error) {
	settings := fmt.Appendf(nil, "tickTime=2000\ninitLimit=10\nsyncLimit=5\nadmin.enableServer=false\nmaxClientCnxns=0\n"+
		"dataDir=%s\nclientPortAddress=%s\nclientPort=%d\n", n.DataDir, n.IP, n.Ports["zookeeper"])
	for _, peer := range c.Nodes {
		settings = fmt.Appendf(settings, "server.%s=%s:%d\n", peer.Name[1:], peer.Addr("peer"), peer.Ports["gossip"])
	}
	file := filepath.Join(n.DataDir, "zoo.cfg")
	err = errors.Join(os.MkdirAll(n.DataDir, 0o700), os.WriteFile(file, settings, 0o600),
		os.WriteFile(filepath.Join(n.DataDir, "myid"), []byte(n.Name[1:]), 0o600))
	if err != nil {
		return err
	}
	java := harness.Command("java", "-Xmx1g", "-cp", "/usr/share/java/zookeeper.jar", "org.apache.zookeeper.server.quorum.QuorumPeerMain", file)
	n.Process, err = harness.StartProcess(java, n.DataDir+".log")
	return err
}

func (e ensemble) start(nodes ...*harness.Node) error {
	for _, n := range nodes {
		if err := e.launch(n); err != nil {
			return err
		}
	}
	return e.awaitWhole()
}

// awaitWhole waits until one server leads and the others follow.
func (e ensemble) awaitWhole() error {
	return harness.Await(func() error {
		var answers []string
		for _, n := range e.Nodes {
			answer, _ := n.Word("srvr") // One that is starting does not answer.
			answers = append(answers, answer)
		}
		all := strings.Join(answers, "")
		if strings.Count(all, "Mode: leader") != 1 || strings.Count(all, "Mode: follower") != len(e.Nodes)-1 {
			return fmt.Errorf("the servers say: %s", all)
		}
		return nil
	})
}

// dial opens a session that stays with one server.
func dial(n *harness.Node, bufferBytes int) (*zk.Conn, error) {
	conn, _, err := zk.Connect([]string{n.Addr("zookeeper")}, 40*time.Second, zk.WithHostProvider(&eager{}),
		zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithMaxBufferSize(bufferBytes), zk.WithMaxConnBufferSize(bufferBytes))
	return conn, err
}

// eager redials its server every 10 ms. The library's own pause of a second would count
// against ZooKeeper, which closes its connections at an election.
type eager struct{ server string }

func (e *eager) Init(servers []string) error { e.server = servers[0]; return nil }
func (e *eager) Len() int                    { return 1 }
func (e *eager) Connected()                  {}

func (e *eager) Next() (server string, retryStart bool) {
	time.Sleep(10 * time.Millisecond)
	return e.server, false
}
