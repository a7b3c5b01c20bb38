package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"dynring/test/harness"
)

// jars ends with those that TLS needs and Debian's zookeeper.jar does not name itself.
const jars = "curator-client curator-framework curator-recipes zookeeper guava slf4j-simple netty-codec netty-resolver netty-transport-native-unix-common"

// zkCli types the commands of zkcli.txt, and looks for the lines after each, in order.
func zkCli(sources, scratch string) (string, error) {
	script, err := os.ReadFile(filepath.Join(sources, "zkcli.txt"))
	if err != nil {
		return "", err
	}
	var commands, expected []string
	for line := range strings.Lines(string(script)) {
		if command, ok := strings.CutPrefix(line, "> "); ok {
			commands = append(commands, command)
		} else {
			expected = append(expected, strings.TrimSpace(line))
		}
	}
	return withCluster(scratch, harness.Options{Patient: true}, func(c *harness.Cluster) (string, error) {
		// Errors go to standard error, and must keep their place among the results. Unless it
		// waits for the connection, the news of that may be printed in the middle of the first.
		cmd := harness.Command("/usr/share/zookeeper/bin/zkCli.sh", "-waitforconnection", "-server", hosts(c))
		cmd.Stdin = strings.NewReader(strings.Join(commands, ""))
		output, err := cmd.CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("%w\n%s", err, output)
		}
		rest := string(output)
		for _, want := range expected {
			var found bool
			if _, rest, found = strings.Cut(rest, want); !found {
				return "", fmt.Errorf("%q is missing or out of place in:\n%s", want, output)
			}
		}
		return fmt.Sprintf("%d commands", len(commands)), nil
	})
}

// curator runs Recipes.java against an open cluster, and against one with TLS and a password.
func curator(sources, scratch string) (summary string, err error) {
	places := []string{scratch}
	for jar := range strings.FieldsSeq(jars) {
		places = append(places, "/usr/share/java/"+jar+".jar")
	}
	classPath := strings.Join(places, ":")
	// Debian's jars name optional ones that are not installed, and use annotations from them.
	compile := harness.Command("javac", "-Xlint:all,-path,-classfile", "-Werror", "-cp", classPath, "-d", scratch, filepath.Join(sources, "Recipes.java"))
	if _, err := lastLine(harness.Run(compile)); err != nil {
		return "", err
	}
	for _, secure := range []bool{false, true} {
		folder, err := os.MkdirTemp(scratch, "cluster")
		if err != nil {
			return "", err
		}
		summary, err = withCluster(folder, harness.Options{Secure: secure, Patient: true}, func(c *harness.Cluster) (string, error) {
			args := []string{"-cp", classPath, "Recipes", hosts(c)}
			if secure {
				args = append([]string{
					"-Dzookeeper.client.secure=true",
					"-Dzookeeper.clientCnxnSocket=org.apache.zookeeper.ClientCnxnSocketNetty",
					"-Dzookeeper.ssl.trustStore.location=" + c.Credentials.CAFile,
					"-Dzookeeper.ssl.trustStore.type=PEM",
				}, append(args, c.Credentials.PasswordFile)...)
			}
			return lastLine(harness.Run(harness.Command("java", args...)))
		})
		if err != nil {
			return "", fmt.Errorf("with secure=%t: %w", secure, err)
		}
	}
	return summary + "; also over TLS with a password", nil
}
