package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"dynring/test/harness"
)

const shopSchema = `
	CREATE KEYSPACE shop WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 3};
	CREATE TYPE shop.place (street text, "Zip" int);
	CREATE TYPE shop.address (place frozen<place>, country text);
	CREATE TABLE shop.orders (customer text, id int, placed timestamp, total decimal, tags set<text>, ship frozen<address>, note text,
		PRIMARY KEY (customer, id)) WITH CLUSTERING ORDER BY (id DESC) AND comment = 'it''s a test';`

const orderCount = 2000

// cqlsh moves a keyspace as people do, over TLS and with a password: it saves the schema with
// DESCRIBE and the rows with COPY TO, drops the keyspace, and makes it again from those.
func cqlsh(_, scratch string) (string, error) {
	home, err := installDrivers()
	if err != nil {
		return "", err
	}
	var orders []byte
	for i := range orderCount {
		orders = fmt.Appendf(orders, `customer %d,%d,"é, \"quoted\"",2024-02-29 12:00:00.000+0000,"{place: {street: 'High St', \"Zip\": %d}, country: 'NO'}","{'a', 'b'}",%d.50`+"\n", i%97, i, i, i)
	}
	if err := os.WriteFile(filepath.Join(scratch, "orders.csv"), orders, 0o600); err != nil {
		return "", err
	}
	return withCluster(scratch, harness.Options{Secure: true, Patient: true}, func(c *harness.Cluster) (string, error) {
		var failures error
		run := func(statements string, expected ...string) string {
			cmd := harness.Command(filepath.Join(home, "python", "bin", "cqlsh"), c.Nodes[0].IP.String(), "--ssl", "-u", "admin", "-p", c.Credentials.Password,
				"--connect-timeout=60", "--request-timeout=60", "-e", "CONSISTENCY QUORUM; "+statements)
			cmd.Dir, cmd.Env = scratch, append(cmd.Env, "HOME="+scratch, "SSL_CERTFILE="+c.Credentials.CAFile, "TZ=UTC", "PYTHONUTF8=1")
			out := harness.Run(cmd)
			failures = errors.Join(failures, out.Err())
			for _, want := range expected {
				if !strings.Contains(out.Stdout, want) {
					failures = errors.Join(failures, fmt.Errorf("%q is missing from:\n%s%s", want, out.Stdout, out.Stderr))
				}
			}
			_, results, _ := strings.Cut(out.Stdout, "Consistency level set to QUORUM.")
			return results
		}
		run(shopSchema+"COPY shop.orders FROM 'orders.csv'; COPY shop.orders TO 'saved.csv'; USE shop; DESCRIBE CLUSTER; DESCRIBE KEYSPACES; DESCRIBE TABLES;",
			fmt.Sprint(orderCount, " rows imported"), fmt.Sprint(orderCount, " rows exported"), "Murmur3Partitioner", "Range ownership", "system_schema", "orders")
		const look = "DESCRIBE KEYSPACE shop; PAGING OFF; SELECT * FROM shop.orders;"
		before := run(look, fmt.Sprintf("(%d rows)", orderCount), `é, "quoted"`, "street: 'High St'")
		schema := before[:strings.LastIndex(before, ";")+1]
		run("DROP KEYSPACE shop;" + schema + "COPY shop.orders FROM 'saved.csv';")
		if after := run(look); failures == nil && after != before {
			failures = fmt.Errorf("the keyspace was:\n%.5000s\nand is now:\n%.5000s", before, after)
		}
		return fmt.Sprintf("a schema and %d rows saved and restored", orderCount), failures
	})
}
