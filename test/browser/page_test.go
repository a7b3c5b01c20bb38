//go:build browser

package browser

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"dynring/api/wire"
	"dynring/client"
	"dynring/status"
	"dynring/test/harness"
)

// markup makes elements that the page has none of, should it ever be parsed.
const markup = `<marquee>"'&amp;</marquee><iframe src=x>`

var shownMarkup = regexp.QuoteMeta(markup)

func requireNoMarkup(b tab) { require.Zero(b.t, b.count("marquee, iframe")) }

func ask(t *testing.T, n *harness.Node, method, path, body string, headers ...string) harness.Reply {
	t.Helper()
	reply, err := n.Request(method, path, body, headers...)
	require.NoError(t, err)
	require.Less(t, reply.Status, 300, reply.Body)
	return reply
}

func clientOf(t *testing.T, n *harness.Node) *client.Client {
	c, err := n.Client()
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

// A busy machine must cost no request its quorum or its leader, and a crowded disk must not cost the cluster its health.
var calm = []string{"--request-timeout=10s", "--election-timeout=5s", "--disk-reserve=1MiB"}

func TestASecureClusterIsShownWithEveryNameAsText(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Secure: true, Flags: append([]string{"--tablet-size=4KiB"}, calm...)})
	c.Nodes[2].Name = "<marquee>n3"
	for i, n := range c.Nodes {
		n.Flags = []string{fmt.Sprint("--zone=<marquee>", i)}
	}
	require.NoError(t, c.Start())
	require.NoError(t, c.AwaitSettled())
	n, other := c.Nodes[0], c.Nodes[1]
	admin := clientOf(t, n)
	b := openAs(t, c, n, "admin", c.Credentials.Password)

	b.await("#health", "All is well 3 of 3 nodes up, in 3 zones")
	b.await("#nodes", `<marquee>n3 up <marquee>2 (leader|follower) 33%`)
	b.await("#ring:has(.zone)", "3/3 nodes up 96 ranges")
	require.Equal(t, 3, b.count("#ring .node"))

	// The requests go to another node than the one that serves the page.
	session, err := other.CQL().CreateSession()
	require.NoError(t, err)
	defer session.Close()
	zoo, err := other.ZooKeeper()
	require.NoError(t, err)
	defer zoo.Close()
	const busy = `(0\.\d+|[1-9][\d.,]*) requests/s median .*\d m?s 99% .*\d m?s`
	b.await("#traffic", "HTTP "+busy+" CQL "+busy+" ZooKeeper "+busy, func() {
		ask(t, other, "PUT", "/v1/kv/load/k", "v")
		require.NoError(t, session.Query("SELECT key FROM system.local").Exec())
		_, _, err := zoo.Exists("/")
		require.NoError(t, err)
	})
	b.await("#http", "^HTTP 0 requests/s") // the page's own are not counted

	_, err = admin.Acquire(t.Context(), "jobs/"+markup, client.LockOptions{TTL: time.Hour, Owner: markup})
	require.NoError(t, err)
	b.await("#locks", "jobs/"+shownMarkup+" "+shownMarkup)

	ask(t, n, "PUT", "/v1/tables/pages", `{"families": {"f": {}}}`)
	for i := range 12 {
		_, err := admin.PutCell(t.Context(), "pages", fmt.Sprint(markup, i), "f:c", make([]byte, 1000), client.PutCellOptions{})
		require.NoError(t, err)
	}
	require.NoError(t, harness.Await(func() error {
		tablets, err := admin.Tablets(t.Context(), "pages")
		if err == nil && len(tablets) < 2 {
			err = fmt.Errorf("the table has not split: %v", tablets)
		}
		return err
	}))
	b.await("#tables", "pages ordered 3")
	b.do(chromedp.SendKeys(chromedp.CSS("#tables button"), "\r")) // A click would miss if a refresh moved the button.
	b.await("#tablets", `pages has \d+ tablets .* the first row .*<marquee>`)

	key := "a/../b?#% é" + markup
	first, err := admin.Put(t.Context(), markup, key, []byte(markup), client.WriteOptions{W: "all", ContentType: "text/html"})
	require.NoError(t, err)
	b.lookUp(markup, key)
	b.await("#found", "3 agree .* Value .*text/html "+shownMarkup)
	for _, value := range []string{"<script>alert(1)</script>" + markup, "\xff\x00"} {
		_, err := admin.Put(t.Context(), markup, key, []byte(value), client.WriteOptions{W: "all", Context: first.Context, ContentType: markup})
		require.NoError(t, err)
	}
	b.lookUp(markup, key)
	b.await("#found", "<marquee>n3 siblings 2 .* 2 siblings .*<script>alert.*"+shownMarkup+".* in hexadecimal ff 00")
	require.Equal(t, 1, b.count("#ring .key"))
	requireNoMarkup(b)
	b.look("markup")

	b.lookUp("load", "absent")
	b.await("#found", "n1 nothing .* No value")
	b.lookUp("load", "..")
	b.await("#found", "dynctl locate can")

	const password = "the watcher's password"
	_, err = admin.AddUser(t.Context(), "watcher", wire.UserChange{Password: new(password), Grant: []wire.Permit{{Right: "read", On: "cluster"}}})
	require.NoError(t, err)
	b = openAs(t, c, n, "watcher", password)
	b.await("#health", "All is well")
	b.await("#locks", "Listing locks failed: .*watcher")
	b.lookUp(markup, key)
	b.await("#found", "Finding the replicas failed: .*watcher")
	requireNoMarkup(b)
}

func TestThePageFollowsAClusterFromFormingToALostQuorum(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Flags: calm})
	n := c.Nodes[0]
	require.NoError(t, n.Launch())
	require.NoError(t, harness.Await(func() error { _, err := n.Status(); return err }))
	b := open(t, n.URL()+"/ui")
	b.await("#health", "The cluster is still forming this node has no cluster yet")

	require.NoError(t, c.Start())
	require.NoError(t, c.AwaitSettled())
	b.await("#health", "All is well")
	ask(t, n, "PUT", "/v1/kv/carts/alice?w=all", "milk")

	c.Nodes[2].Kill()
	b.await("#health", "Needs attention 2 of 3 nodes up, in 1 zone. Every quorum holds.* n3 is down: start it")
	b.await("#nodes tbody", "^n3 down")

	// The node that is down has its part in this move, which therefore cannot end.
	require.NoError(t, harness.Await(func() error {
		_, err := clientOf(t, n).ConfigureBucket(t.Context(), "few", wire.BucketSettings{N: new(2), R: new(wire.Level("1")), W: new(wire.Level("1"))})
		return err
	}))
	b.await("#work", `Data is moving, [\d.]+% done n3 is down`)
	b.look("node-down")

	c.Nodes[1].Kill()
	b.await("#health", "Some requests cannot be served 1 of 3 nodes up.* 1 of the 2 replicas.* too few voters")
	b.await("#ring", "1/3 nodes up")
	b.lookUp("carts", "alice")
	b.await("#found", "n1 value 1 .* No quorum answers.* milk")
	b.await("#locks", "Listing locks needs a quorum")
	b.await("#http", `failing/s`, func() { _, _ = n.Request("PUT", "/v1/kv/carts/bob", "eggs") })
	b.look("no-quorum")

	n.Kill()
	b.await("#health", "This node does not answer")
	require.NoError(t, c.Start())
	b.await("#health", "All is well")
	b.await("#locks", "No lock is held")
}

func TestOneNodeAndFiftyNodesWithAThousandTables(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{Nodes: 1, Flags: calm}).Nodes[0]
	b := open(t, n.URL()+"/ui/")
	b.await("#health", "All is well 1 of 1 node up")
	b.await("#ring", "1/1 nodes up 32 ranges")
	require.Greater(t, evaluate[float64](b, `document.querySelector("#ring .node path").getBBox().width`), 200.0, "a whole circle")
	b.look("one-node")

	// Fifty processes are too many for a test, so a proxy makes up their status and ring.
	target, err := url.Parse(n.URL())
	require.NoError(t, err)
	large, ring := largeCluster(50, 1000)
	mux := http.NewServeMux()
	mux.Handle("/prefix/", http.StripPrefix("/prefix", httputil.NewSingleHostReverseProxy(target)))
	for path, reply := range map[string]any{"/prefix/v1/status": large, "/prefix/v1/ring": ring} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(reply) })
	}
	proxy := httptest.NewServer(mux)
	t.Cleanup(proxy.Close)

	b = open(t, proxy.URL+"/prefix/ui")
	b.await("#ring", "49/50 nodes up 1,600 ranges")
	require.Equal(t, 50, b.count("#ring .node"))
	b.await("#nodes tbody", `^db37\.example\.com down`)
	b.await("#work", `db5\.example\.com is scrubbing, 40% done`)
	b.await("#tables", "The first 100 of 1,000")
	b.look("fifty-nodes")
	b.enter("#table-filter", "T999")
	b.await("#tables tbody", "^shop.t999 cql 3 –$")
}

func largeCluster(nodes, tables int) (status.Cluster, status.Ring) {
	s, ring := status.Cluster{ClusterID: "large", Epoch: 7}, status.Ring{Epoch: 7, N: 3}
	for i := range nodes {
		s.Nodes = append(s.Nodes, status.Node{
			Name: fmt.Sprintf("db%d.example.com", i), Zone: fmt.Sprint("zone-", i%3), State: "active", Role: "observer", Up: i != 37,
			Ownership: 1 / float64(nodes), Report: status.Report{DiskUsed: 300 << 30, DiskFree: 2 << 40},
		})
	}
	s.Nodes[5].Repair = status.Repair{Task: status.TaskScrubbing, Progress: 0.4}
	s.Advise(status.Warning, "db37.example.com is down"+strings.Repeat(", and advice may be long", 8))
	for i := range tables {
		s.Tables = append(s.Tables, status.Table{Name: fmt.Sprint("shop.t", i), Kind: "cql", N: 3})
	}
	step := math.MaxInt64 / int64(16*nodes)
	for i := range 32 * nodes {
		start := math.MinInt64 + int64(i)*step
		ring.Ranges = append(ring.Ranges, status.Range{Start: start, End: start + step, Nodes: []string{s.Nodes[i*7%nodes].Name}})
	}
	return s, ring
}
