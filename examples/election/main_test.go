package main

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/examples/exampletest"
	"dynring/test/harness"
)

func TestTheNextCandidateLeadsWhenTheLeaderLeavesOrIsDeposed(t *testing.T) {
	n, db := exampletest.Start(t)
	stand := func(name string) *exampletest.Program {
		return exampletest.Run(t, func(ctx context.Context, p *exampletest.Program) error { return campaign(ctx, db, name, p) })
	}
	ada := stand("ada")
	ada.Expect("ada leads")
	bob := stand("bob")
	require.NoError(t, harness.Await(func() error {
		if lock, err := db.LockHolder(t.Context(), "election"); lock.Waiters == 0 {
			return fmt.Errorf("bob does not wait yet: %w", err)
		}
		return nil
	}))

	require.NoError(t, n.Ctl("locks", "break", "election", "--yes").Err())
	bob.Expect("bob leads")
	ada.Expect("ada steps down")
	bob.Stop()
	ada.Expect("ada leads")
	entry, err := db.GetConfig(t.Context(), "election/leader")
	require.NoError(t, err)
	require.Equal(t, client.Entry{Path: "election/leader", Exists: true, Value: []byte("ada"), ETag: entry.ETag}, entry)
}
