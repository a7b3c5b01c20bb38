package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"dynring/test/harness"
)

// gocqlLeftOut lists those of gocql's tests that are not run, by what they need.
var gocqlLeftOut = map[string]string{
	"IF conditions":     "TestCAS TestMapScanCAS TestScanCASWithNilArguments",
	"counters":          "TestSliceMapMapScanCounterTypes",
	"indexes and views": "TestGetColumnMetadata TestMaterializedViewMetadata",
	"functions": `TestAggregateMetadata TestFunctionMetadata TestKeyspaceMetadata TestUDF
		TestSchemaEvents/user-defined-function TestSchemaEvents/user-defined-aggregate`,
	"JSON":                        "TestJSONSupport",
	"custom types":                "TestLexicalUUIDType",
	"tracing":                     "TestTracing",
	"Cassandra's hooks for tests": "TestWriteFailure TestCustomPayloadMessages TestCustomPayloadValues",
	"Docker, or addresses that are not the cluster's": "TestDocker TestCreateSessionTimeout TestDiscoverViaProxy",
}

const gocqlPasses = 120

var gocqlVerdict = regexp.MustCompile(`(?m)^--- (PASS|SKIP)`)

// gocqlTests runs gocql's own tests that talk to a server, from its module.
func gocqlTests(_, scratch string) (string, error) {
	module, err := lastLine(harness.Run(harness.Command("go", "list", "-f", "{{.Dir}}", "github.com/apache/cassandra-gocql-driver/v2")))
	if err != nil {
		return "", err
	}
	leftOut := strings.Fields(strings.Join(slices.Collect(maps.Values(gocqlLeftOut)), " "))
	return withCluster(scratch, harness.Options{Patient: true}, func(c *harness.Cluster) (string, error) {
		var ips []string
		for _, n := range c.Nodes {
			ips = append(ips, n.IP.String())
		}
		out := harness.Run(harness.Command("go", "test", "-C", module, "-v", "-count=1", "-vet=off", "-tags=cassandra,integration",
			"-skip=^"+strings.Join(leftOut, "$|^")+"$", ".", "-cluster="+strings.Join(ips, ","), "-clusterSize=3", "-proto=4", "-rf=3",
			"-gocql.cversion=4.0.0", "-gocql.timeout=60s", "-compressor=snappy"))
		if _, err := lastLine(out); err != nil {
			return "", err
		}
		verdicts := map[string]int{}
		for _, match := range gocqlVerdict.FindAllStringSubmatch(out.Stdout, -1) {
			verdicts[match[1]]++
		}
		summary := fmt.Sprintf("%d passed, %d skip themselves, %d left out", verdicts["PASS"], verdicts["SKIP"], len(leftOut))
		if verdicts["PASS"] != gocqlPasses {
			return "", fmt.Errorf("want %d to pass, got %s", gocqlPasses, summary)
		}
		return summary, nil
	})
}

// ycsb runs each of its mixes for a moment.
func ycsb(_, scratch string) (string, error) {
	program, err := harness.YCSB()
	if err != nil {
		return "", err
	}
	return withCluster(scratch, harness.Options{Patient: true}, func(c *harness.Cluster) (string, error) {
		for mix := range strings.FieldsSeq("A B C D E") {
			out := harness.Run(harness.Command(program, "-mix", mix, "-addrs", strings.Join(c.Addrs("cql"), ","), fmt.Sprint("-fill=", mix == "A"),
				"-keys=1000", "-clients=8", "-warmup=0s", "-for=500ms"))
			var figures struct{ Errors float64 }
			if err := errors.Join(out.Err(), json.Unmarshal([]byte(out.Stdout), &figures)); err != nil || figures.Errors > 0 {
				return "", fmt.Errorf("mix %s: %s%s", mix, out.Stdout, out.Stderr)
			}
		}
		return "mixes A to E without an error", nil
	})
}

// differential compares dynring with real Cassandra, on the corpus and on a few random tables.
func differential(sources, _ string) (string, error) {
	return lastLine(harness.Run(harness.Command("go", "run", filepath.Join(sources, "..", "differential"), "-statements=2500")))
}
