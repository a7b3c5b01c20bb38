package harness

import "testing"

// New lays out a cluster that ends with the test, and starts nothing.
func New(t testing.TB, o Options) *Cluster {
	t.Helper()
	c, err := NewCluster(t.TempDir(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			for _, n := range c.Nodes {
				t.Logf("log of %s at %s:\n%s", n.Name, n.Addr("http"), lastLines(n.Log(), 150))
			}
		}
	})
	return c
}

// Start returns a running, settled cluster that ends with the test.
func Start(t testing.TB, o Options) *Cluster {
	t.Helper()
	c := New(t, o)
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	if err := c.AwaitSettled(); err != nil {
		t.Fatal(err)
	}
	return c
}
