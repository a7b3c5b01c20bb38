package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/api/wire"
)

// awkwardKeys are those that URL handling is known to mangle or merge.
var awkwardKeys = []string{"a/b", "a//b", "/a/", ".", "..", "%41", "A", "a+b", "a b", "a?b", "a#b", "\u00e9", "e\u0301", "\xff", "a\nb"}

func TestAwkwardKeysStayApartThroughEveryNode(t *testing.T) {
	bucket := newBucket() + "/.. %2F"
	for i, key := range awkwardKeys {
		require.NoError(t, invoke(t, viaNode(i%3), "value of "+key, "put", bucket, key).Err())
	}
	for node := range shared.Nodes {
		for _, key := range awkwardKeys {
			require.Equal(t, "value of "+key, invoke(t, viaNode(node), "", "get", bucket, key).Stdout)
		}
	}
	var page wire.KeyPage
	require.NoError(t, json.Unmarshal([]byte(ctl(t, "list", bucket, "--json")), &page))
	var listed []string
	for _, entry := range page.Keys {
		key, err := entry.Decode()
		require.NoError(t, err)
		listed = append(listed, key)
	}
	require.ElementsMatch(t, awkwardKeys, listed)
	require.Equal(t, len(awkwardKeys), strings.Count(ctl(t, "list", bucket), "\n"))
	require.Equal(t, 2, strings.Count(ctl(t, "list", bucket, "--limit", "2"), "\n"))
	require.Equal(t, `"a\nb"`+"\n", ctl(t, "list", bucket, "--prefix", "a\n"))
	require.JSONEq(t, `{"keys":[]}`, ctl(t, "list", bucket, "--prefix", "none", "--json"))
	require.Contains(t, ctl(t, "list"), bucket+"\n")
}

func TestPutGetDelete(t *testing.T) {
	bucket := newBucket()
	require.Empty(t, ctl(t, "put", bucket, "k", "", "--ttl", "7d", "--content-type", "text/plain", "--w", "all", "--sloppy"))
	require.Empty(t, ctl(t, "get", bucket, "k"))
	require.Regexp(t, `^\{"value":"","content_type":"text/plain","expires":"2.*","context":".+"\}`, ctl(t, "get", bucket, "k", "--json"))
	require.Equal(t, 3, strings.Count(ctl(t, "locate", bucket, "k"), " value "))

	tooLarge := invoke(t, viaNode(0), strings.Repeat("v", wire.MaxValueSize+1), "put", bucket, "k")
	require.Contains(t, tooLarge.Stderr, "limit of 16 MiB")
	require.Empty(t, ctl(t, "get", bucket, "k"))

	ctl(t, "delete", bucket, "k")
	require.Empty(t, ctlExits(t, exitNotFound, "get", bucket, "k").Stdout)
}

func TestAContextFileResolvesSiblings(t *testing.T) {
	bucket, dir := newBucket(), t.TempDir()
	alice, bob := filepath.Join(dir, "alice"), filepath.Join(dir, "bob")
	ctlExits(t, exitNotFound, "get", bucket, "cart", "--context-file", alice)
	ctlExits(t, exitNotFound, "get", bucket, "cart", "--context-file", bob)
	ctl(t, "put", bucket, "cart", "tea", "--context-file", alice)
	ctl(t, "put", bucket, "cart", "milk", "--context-file", alice)
	ctl(t, "put", bucket, "cart", "eggs", "--context-file", bob)

	var found wire.Siblings
	require.NoError(t, json.Unmarshal([]byte(ctlExits(t, exitSiblings, "get", bucket, "cart", "--context-file", bob).Stdout), &found))
	require.Len(t, found.Siblings, 2)
	require.ElementsMatch(t, []string{"milk", "eggs"}, []string{*found.Siblings[0].Text, *found.Siblings[1].Text})

	ctlExits(t, exitMisuse, "put", bucket, "another key", "v", "--context-file", bob)
	ctl(t, "put", bucket, "cart", "milk, eggs", "--context-file", bob)
	require.Equal(t, "milk, eggs", ctl(t, "get", bucket, "cart"))
}

func TestStatusAndRingNameEveryNode(t *testing.T) {
	status, ring := ctl(t, "status"), ctl(t, "ring")
	for _, node := range shared.Nodes {
		require.Regexp(t, `(?m)^`+node.Name+` +`+node.Addr("http")+` .* active .* 33\.3%`, status)
		require.Contains(t, ring, node.Name)
	}
	require.Contains(t, ctl(t, "status", "--json"), `"cluster_id":"`)
}

func TestBenchCountsItsRequestsAndLeavesOnlyExpiringKeys(t *testing.T) {
	bucket := newBucket()
	var result struct{ Reads, Writes latencySummary }
	out := ctl(t, "bench", "--json", "--bucket", bucket, "--keys", "5", "--concurrency", "4", "--duration", "50ms", "--reads", "1")
	require.NoError(t, json.Unmarshal([]byte(out), &result))
	require.GreaterOrEqual(t, result.Reads.Requests, int64(4))
	require.Zero(t, result.Writes.Requests)

	keys := strings.Fields(ctl(t, "list", bucket))
	require.Len(t, keys, 5)
	require.Contains(t, ctl(t, "get", bucket, keys[0], "--json"), `"expires"`)
}
