package test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/node"
	"dynring/test/sim"
	"dynring/transport/memnet"
)

func TestLargeReadsTakeTurnsAndTheSurplusIsRefused(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 4, Configure: func(c *node.Config) { c.Memory = 64 << 20 }}, func(t *testing.T, c *sim.Cluster) {
		value := strings.Repeat("v", 3<<20)
		owners, others := c.Owners(bucket, key)
		through := others[0]
		overwrite(t, through, key, value)
		for _, owner := range owners {
			c.SetRoute(through, owner, memnet.Route{Delay: 5 * time.Millisecond})
		}
		var readers sync.WaitGroup
		var served, refused atomic.Int64
		for range 100 {
			readers.Go(func() {
				response, err := through.HTTP().Head(fmt.Sprint("http://localhost/v1/kv/", bucket, "/", key))
				if !assert.NoError(t, err) {
					return
				}
				defer response.Body.Close()
				if response.StatusCode == http.StatusTooManyRequests {
					refused.Add(1)
				} else if assert.EqualValues(t, len(value), response.ContentLength) {
					served.Add(1)
				}
			})
		}
		readers.Wait()
		require.Greater(t, served.Load(), int64(10), "far more than fit at once")
		require.Greater(t, refused.Load(), int64(10))
		values, _ := get(t, through, key, client.ReadOptions{})
		require.True(t, values[0] == value)
	})
}
