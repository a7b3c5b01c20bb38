package main

import (
	"context"
	"testing"

	"dynring/examples/exampletest"
)

func TestInstancesSeeEachOtherComeAndGo(t *testing.T) {
	n, _ := exampletest.Start(t)
	instance := func(address string) *exampletest.Program {
		return exampletest.Run(t, func(ctx context.Context, p *exampletest.Program) error {
			return serve(ctx, []string{n.Addr("zookeeper")}, address, p)
		})
	}
	a := instance("a:80")
	a.Expect("instances: a:80")
	b := instance("b:80")
	a.Expect("instances: a:80 b:80")
	b.Expect("instances: a:80 b:80")
	a.Stop()
	b.Expect("instances: b:80")
}
