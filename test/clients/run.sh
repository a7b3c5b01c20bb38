#!/usr/bin/env bash
# Usage: test/clients/run.sh [go] [kazoo] [zkcli] [curator] [cqlsh] [drivers] [gocql] [ycsb] [differential]
# Runs unmodified ZooKeeper and Cassandra clients against real dynd processes; all if none is named.
# Installs the packages it lacks, so the first run expects root on Debian.
set -euo pipefail
cd "$(dirname "$0")/../.."

packages=(zookeeper libcurator-recipes-java python3-kazoo python3-objgraph python3-pytest)
if ! command -v javac >/dev/null; then
	packages+=(default-jdk-headless)
fi
if ! command -v mvn >/dev/null; then
	packages+=(maven)
fi
missing=()
for package in "${packages[@]}"; do
	if [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
		missing+=("$package")
	fi
done
if ((${#missing[@]} > 0)); then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi

go run ./test/clients "$@"
