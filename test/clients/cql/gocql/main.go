// Command gocql takes gocql, with default settings, through the steps that drivers.go describes.
// gocql's own tests cover its features. The sessions end with the program, since Session.Close
// can wait for ever if it meets a reconnection.
package main

import (
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

func main() {
	if err := run(os.Args[1], os.Args[2], os.Args[3:]); err != nil {
		log.Fatal(err)
	}
}

func run(victim, newcomer string, keys []string) error {
	session, err := gocql.NewCluster(victim).CreateSession()
	if err != nil {
		return err
	}
	for _, statement := range []string{
		"CREATE KEYSPACE gocql WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}",
		"CREATE TABLE gocql.log (k text PRIMARY KEY, n int)",
	} {
		if err := session.Query(statement).Exec(); err != nil {
			return err
		}
	}
	written, failed := carryOn(session, victim, newcomer)
	for want := range written {
		var got int
		if err := session.Query("SELECT n FROM gocql.log WHERE k = ?", fmt.Sprint("key", want)).Scan(&got); err != nil || got != want {
			return fmt.Errorf("got %d, want %d: %w", got, want, err)
		}
	}
	if err := printReplicas(newcomer, keys); err != nil {
		return err
	}
	fmt.Printf("%d writes, %d failed\n", written, failed)
	return nil
}

func carryOn(session *gocql.Session, victim, newcomer string) (written, failed int) {
	fmt.Println("ready")
	isDownVictim := func(h *gocql.HostInfo) bool { return h.ConnectAddress().String() == victim && !h.IsUp() }
	for ; ; time.Sleep(10 * time.Millisecond) {
		result := session.Query("INSERT INTO gocql.log (k, n) VALUES (?, ?)", fmt.Sprint("key", written), written).Iter()
		if err := result.Close(); err != nil {
			failed++
			fmt.Println("failed:", err)
			continue
		}
		if written++; result.Host().ConnectAddress().String() == newcomer && slices.ContainsFunc(session.GetHosts(), isDownVictim) {
			return written, failed
		}
	}
}

// printReplicas shows where a token-aware session sends each key. gocql names no other replicas.
func printReplicas(contact string, keys []string) error {
	cluster := gocql.NewCluster(contact)
	cluster.Keyspace, cluster.PoolConfig.HostSelectionPolicy = "gocql", gocql.TokenAwareHostPolicy(gocql.RoundRobinHostPolicy())
	session, err := cluster.CreateSession()
	if err != nil {
		return err
	}
	isUp := func(h *gocql.HostInfo) bool {
		return session.Query("SELECT key FROM system.local").SetHostID(h.HostID()).Exec() == nil
	}
	for len(slices.DeleteFunc(session.GetHosts(), isUp)) > 1 { // It connects to most nodes in the background.
		time.Sleep(10 * time.Millisecond)
	}
	for _, key := range keys {
		result := session.Query("SELECT n FROM log WHERE k = ?", key).Iter()
		if err := result.Close(); err != nil {
			return err
		}
		fmt.Println("replicas", key, result.Host().ConnectAddress())
	}
	return nil
}
