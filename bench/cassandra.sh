#!/usr/bin/env bash
# Usage: bench/cassandra.sh FOLDER IP [SEED_IP]
# Becomes one node of real Cassandra, with CQL on IP:9042. For three, give each the same seed:
#
#   for i in 1 2 3; do bench/cassandra.sh /tmp/cassandra$i 127.0.0.1$i 127.0.0.11 & done
#
# SYNC=batch syncs the commit log before each acknowledgement; Cassandra's default does so every 10 s.
# HEAP is the JVM's heap (1G). QUICK=1 trades speed under load for a fast start and fast schema changes,
# and gives requests a minute, as the machine may be busy.
# Without arguments it only fetches the jars. Needs Java 17 and Maven.
set -euo pipefail

version=5.0.6
jars=${XDG_CACHE_HOME:-$HOME/.cache}/dynring/cassandra-$version

fetch() {
	local work
	mkdir -p "${jars%/*}"
	work=$(mktemp -d "$jars.XXXXXX")
	# Cassandra's own parent pom, so that every library has the version it was released with.
	cat >"$work/pom.xml" <<-POM
		<project>
		  <modelVersion>4.0.0</modelVersion>
		  <parent><groupId>org.apache.cassandra</groupId><artifactId>cassandra-parent</artifactId><version>$version</version></parent>
		  <artifactId>jars</artifactId>
		  <dependencies>
		    <dependency><groupId>org.apache.cassandra</groupId><artifactId>cassandra-all</artifactId><version>$version</version></dependency>
		  </dependencies>
		</project>
	POM
	mvn --batch-mode --quiet --file "$work/pom.xml" dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory="$work/jars"
	mv -T "$work/jars" "$jars"
	rm -r "$work"
}

[[ -d $jars ]] || fetch
(($# > 0)) || exit 0
folder=$1 ip=$2 seed=${3:-$2}
mkdir -p "$folder/triggers"
cd "$folder"

# What is set here and is no address or folder is as in the cassandra.yaml that Cassandra ships.
cat >cassandra.yaml <<YAML
cluster_name: cassandra
num_tokens: 16
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
endpoint_snitch: SimpleSnitch
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters: [{seeds: "$seed"}]
listen_address: $ip
rpc_address: $ip
auto_bootstrap: false
commitlog_sync: ${SYNC:-periodic}
YAML
[[ ${SYNC:-periodic} != periodic ]] || echo 'commitlog_sync_period: 10000ms' >>cassandra.yaml
cat >logback.xml <<'XML'
<configuration>
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender"><encoder><pattern>%date %level %msg%n</pattern></encoder></appender>
  <root level="INFO"><appender-ref ref="out"/></root>
</configuration>
XML

flags=(-Xmx"${HEAP:-1G}" -Xss256k -XX:+PerfDisableSharedMem)
if [[ ${QUICK:-} ]]; then
	echo 'auto_snapshot: false' >>cassandra.yaml
	printf '%s_timeout: 60s\n' {read,range,write,truncate}_request request native_transport >>cassandra.yaml
	flags+=(-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Dcassandra.unsafesystem=true -Dcassandra.test.flush_local_schema_changes=false)
else
	# The collector's settings in Cassandra's jvm17-server.options.
	flags+=(-Xms"${HEAP:-1G}" -XX:+UseG1GC -XX:+ParallelRefProcEnabled -XX:MaxTenuringThreshold=2 -XX:G1HeapRegionSize=16m
		-XX:+UnlockExperimentalVMOptions -XX:G1NewSizePercent=50 -XX:MaxGCPauseMillis=300 -XX:InitiatingHeapOccupancyPercent=70)
fi
for package in java.base/{java.{io,lang,lang.module,lang.reflect,math,net,nio,util,util.concurrent,util.concurrent.atomic},jdk.internal.{loader,math,misc,module,ref,reflect,util.jar},sun.nio.ch} \
	java.rmi/sun.rmi.{registry,server} java.management.rmi/com.sun.jmx.remote.internal.rmi jdk.management/com.sun.management.internal; do
	flags+=(--add-opens "$package=ALL-UNNAMED")
done
# Without allow_unsafe_join, a node exits if the seed is more than ring_delay slower to start.
exec java "${flags[@]}" -javaagent:"$(echo "$jars"/jamm-*.jar)" -cp "$jars/*" \
	-Dcassandra-foreground=yes -Dcassandra.config="file://$PWD/cassandra.yaml" -Dcassandra.storagedir="$PWD" \
	-Dcassandra.triggers_dir="$PWD/triggers" -Dlogback.configurationFile="$PWD/logback.xml" \
	-Dcassandra.skip_wait_for_gossip_to_settle=0 -Dcassandra.ring_delay_ms=1000 -Dcassandra.allow_unsafe_join=true \
	org.apache.cassandra.service.CassandraDaemon
