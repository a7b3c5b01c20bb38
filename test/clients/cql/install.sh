#!/usr/bin/env bash
# Installs cqlsh and the Python, Java and Node drivers outside the repository, checks the programs
# that use them, and prints the folder. Needs Python 3, Maven and Node.js 20.
set -euo pipefail
cd "$(dirname "$0")"

versions=$(cat requirements.txt pom.xml package.json | cksum)
home=${XDG_CACHE_HOME:-$HOME/.cache}/dynring/cql-drivers-${versions%% *}
{
	if [[ ! -e $home/installed ]]; then
		python3 -m venv "$home/python"
		"$home/python/bin/pip" install --quiet --requirement requirements.txt
		cp pom.xml package.json "$home"
		mvn --batch-mode --quiet --file "$home/pom.xml" dependency:copy-dependencies -DoutputDirectory="$home/jars"
		npm install --prefix "$home" --no-audit --no-fund --no-package-lock --ignore-scripts
		touch "$home/installed"
	fi
	# Node looks for packages beside a script.
	cp driver.mjs eslint.config.mjs tsconfig.json "$home"
	# The driver's jars name optional ones, and use annotations from them.
	javac -Xlint:all,-path,-classfile -Werror -cp "$home/jars/*" -d "$home/classes" Driver.java
	cd "$home"
	node_modules/.bin/eslint --max-warnings 0 driver.mjs
	node_modules/.bin/tsc
} >&2
echo "$home"
