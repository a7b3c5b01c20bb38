"""Takes the Python driver, with default settings, through the steps that drivers.go describes."""

import sys
import time
from decimal import Decimal

from cassandra import AlreadyExists, ConsistencyLevel, DriverException
from cassandra.cluster import Cluster, NoHostAvailable, Session
from cassandra.connection import ConnectionException
from cassandra.query import BatchStatement, SimpleStatement


def use_features(session: Session) -> None:
    session.execute(
        "CREATE KEYSPACE python WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 3}"
    )
    session.set_keyspace("python")
    session.execute("CREATE TYPE point (x int, y int)")
    session.execute("CREATE TABLE log (k text PRIMARY KEY, n int)")
    session.execute(
        "CREATE TABLE things (k text, c int, p frozen<point>, m map<text, decimal>, note text, PRIMARY KEY (k, c))"
    )
    try:
        session.execute("CREATE TABLE log (k text PRIMARY KEY)")
        raise AssertionError("the table was made twice")
    except AlreadyExists as error:
        assert (error.keyspace, error.table) == ("python", "log")
    table = session.cluster.metadata.keyspaces["python"].tables["things"]
    assert [column.name for column in table.primary_key] == ["k", "c"]
    assert table.columns["p"].cql_type == "frozen<point>"

    insert = session.prepare("INSERT INTO things (k, c, p, m, note) VALUES (?, ?, ?, ?, ?)")
    batch = BatchStatement(consistency_level=ConsistencyLevel.QUORUM)
    for c in range(25):
        batch.add(insert, ("é", c, (c, -c), {"price": Decimal("1.50")}, "long enough to compress " * 20))
    session.execute(batch)
    select = SimpleStatement("SELECT * FROM things", fetch_size=10, consistency_level=ConsistencyLevel.QUORUM)
    rows = [(row.c, row.p.y, row.m["price"]) for row in session.execute(select)]
    assert rows == [(c, -c, Decimal("1.50")) for c in range(25)], rows


def carry_on(session: Session, victim: str, newcomer: str) -> tuple[int, int]:
    insert = session.prepare("INSERT INTO log (k, n) VALUES (?, ?)")
    select = session.prepare("SELECT n FROM log WHERE k = ?")
    insert.consistency_level = select.consistency_level = ConsistencyLevel.QUORUM
    print("ready", flush=True)
    written = failed = 0
    while True:
        try:
            result = session.execute(insert, (f"key{written}", written))
        except (DriverException, ConnectionException, NoHostAvailable) as error:
            failed += 1
            print("failed:", error)
        else:
            written += 1
            down = [host.address for host in session.cluster.metadata.all_hosts() if not host.is_up]
            if result.response_future.coordinator_host.address == newcomer and down == [victim]:
                break
        time.sleep(0.01)
    for n in range(written):
        assert session.execute(select, (f"key{n}",)).one().n == n
    return written, failed


def main(victim: str, newcomer: str, *keys: str) -> None:
    with Cluster([victim]) as cluster:
        session = cluster.connect()
        use_features(session)
        written, failed = carry_on(session, victim, newcomer)
        for key in keys:
            replicas = cluster.metadata.get_replicas("python", key.encode())
            print("replicas", key, *sorted(host.address for host in replicas))
        print(f"{written} writes, {failed} failed")


if __name__ == "__main__":
    main(*sys.argv[1:])
