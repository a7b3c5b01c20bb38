package main

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/examples/exampletest"
)

func TestTheLimitFollowsItsEntryAndSurvivesABadValue(t *testing.T) {
	n, db := exampletest.Start(t)
	shop := exampletest.Run(t, func(ctx context.Context, p *exampletest.Program) error { return follow(ctx, db, p) })
	shop.Expect("the limit is 100")
	require.NoError(t, n.Ctl("config", "set", path, "250").Err())
	shop.Expect("the limit is 250")
	require.NoError(t, n.Ctl("config", "set", path, "lots").Err())
	shop.Expect(`"lots" is no limit; keeping 250`)
	require.NoError(t, n.Ctl("config", "delete", path).Err())
	shop.Expect("the limit is 100")
}
