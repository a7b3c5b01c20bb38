import com.datastax.oss.driver.api.core.ConsistencyLevel;
import com.datastax.oss.driver.api.core.CqlSession;
import com.datastax.oss.driver.api.core.DriverException;
import com.datastax.oss.driver.api.core.cql.BatchStatement;
import com.datastax.oss.driver.api.core.cql.BatchType;
import com.datastax.oss.driver.api.core.cql.PreparedStatement;
import com.datastax.oss.driver.api.core.cql.ResultSet;
import com.datastax.oss.driver.api.core.cql.Row;
import com.datastax.oss.driver.api.core.cql.SimpleStatement;
import com.datastax.oss.driver.api.core.cql.Statement;
import com.datastax.oss.driver.api.core.data.CqlDuration;
import com.datastax.oss.driver.api.core.metadata.Node;
import com.datastax.oss.driver.api.core.metadata.NodeState;
import com.datastax.oss.driver.api.core.metadata.TokenMap;
import com.datastax.oss.driver.api.core.metadata.schema.KeyspaceMetadata;
import com.datastax.oss.driver.api.core.type.UserDefinedType;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/** Takes the Java driver, with default settings, through the steps that drivers.go describes. */
public final class Driver {
  private final CqlSession session;

  private Driver(CqlSession session) {
    this.session = session;
  }

  public static void main(String[] args) throws InterruptedException {
    InetSocketAddress contact = new InetSocketAddress(args[0], 9042);
    try (CqlSession session = CqlSession.builder().addContactPoint(contact).withLocalDatacenter("datacenter1").build()) {
      Driver driver = new Driver(session);
      driver.useFeatures();
      String summary = driver.carryOn(args[0], args[1]);
      TokenMap tokens = session.getMetadata().getTokenMap().orElseThrow();
      for (String key : List.of(args).subList(2, args.length)) {
        Stream<Node> replicas = tokens.getReplicas("java", StandardCharsets.UTF_8.encode(key)).stream();
        System.out.println("replicas " + key + " " + addresses(replicas));
      }
      System.out.println(summary);
    }
  }

  /** Allows more than the default two seconds, as the machine may be busy. */
  private ResultSet run(Statement<?> statement) {
    return session.execute(statement.setConsistencyLevel(ConsistencyLevel.QUORUM).setTimeout(Duration.ofMinutes(1)));
  }

  private void run(String text) {
    run(SimpleStatement.newInstance(text));
  }

  private PreparedStatement prepare(String text) {
    return session.prepare(SimpleStatement.newInstance(text).setTimeout(Duration.ofMinutes(1)));
  }

  private void useFeatures() {
    run("CREATE KEYSPACE java WITH replication = {'class': 'NetworkTopologyStrategy', 'datacenter1': 3}");
    run("CREATE TYPE java.point (x int, y int)");
    run("CREATE TABLE java.log (k text PRIMARY KEY, n int)");
    run("CREATE TABLE java.things (k text, c int, p frozen<point>, span duration, PRIMARY KEY (k, c))");
    KeyspaceMetadata keyspace = session.getMetadata().getKeyspace("java").orElseThrow();
    check(keyspace.getTable("things").orElseThrow().getPrimaryKey().size(), 2);
    UserDefinedType point = keyspace.getUserDefinedType("point").orElseThrow();

    PreparedStatement insert = prepare("INSERT INTO java.things (k, c, p, span) VALUES (?, ?, ?, ?)");
    BatchStatement batch = BatchStatement.newInstance(BatchType.LOGGED);
    for (int c = 0; c < 25; c++) {
      batch = batch.add(insert.bind("k", c, point.newValue(c, -c), CqlDuration.from("1h30m")));
    }
    run(batch);
    int c = 0;
    for (Row row : run(SimpleStatement.builder("SELECT * FROM java.things WHERE k = :k").addNamedValue("k", "k").setPageSize(10).build())) {
      check(row.getUdtValue("p").getInt("y"), -c++);
      check(row.getCqlDuration("span"), CqlDuration.from("90m"));
    }
    check(c, 25);
  }

  private String carryOn(String victim, String newcomer) throws InterruptedException {
    PreparedStatement insert = prepare("INSERT INTO java.log (k, n) VALUES (?, ?)");
    PreparedStatement select = prepare("SELECT n FROM java.log WHERE k = ?");
    System.out.println("ready");
    int written = 0;
    int failed = 0;
    for (boolean done = false; !done; Thread.sleep(10)) {
      try {
        Node coordinator = run(insert.bind("key" + written, written)).getExecutionInfo().getCoordinator();
        written++;
        Stream<Node> down = session.getMetadata().getNodes().values().stream().filter(node -> node.getState() == NodeState.DOWN);
        done = addresses(Stream.of(coordinator)).equals(newcomer) && addresses(down).equals(victim);
      } catch (DriverException error) {
        failed++;
        System.out.println("failed: " + error);
      }
    }
    for (int n = 0; n < written; n++) {
      check(run(select.bind("key" + n)).one().getInt("n"), n);
    }
    return written + " writes, " + failed + " failed";
  }

  private static String addresses(Stream<Node> nodes) {
    return String.join(" ", nodes.map(node -> ((InetSocketAddress) node.getEndPoint().resolve()).getAddress().getHostAddress()).sorted().toList());
  }

  private static void check(Object got, Object want) {
    if (!want.equals(got)) {
      throw new AssertionError("got " + got + ", want " + want);
    }
  }
}
