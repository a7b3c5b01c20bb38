package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"dynring/client"
	"dynring/cmd/internal/textfile"
)

// connection holds the flags that say where the cluster is and how to log in.
type connection struct {
	client.Config
	passwordFile, caFile string
}

func (c *connection) addFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&c.Addrs, "addr", []string{"127.0.0.1:7070"}, "nodes to try in turn, as `HOST[:PORT],...`")
	flags.StringVar(&c.User, "user", "admin", "the `NAME` to log in with")
	flags.StringVar(&c.passwordFile, "password-file", "", "`FILE` that holds the password")
	flags.StringVar(&c.caFile, "ca", "", "use HTTPS, and trust the certificates in this `FILE`")
	flags.Var(durationFlag(&c.Timeout), "timeout", "how long a node may take to answer (default 15s)")
}

// resolve completes the configuration from the environment and from files.
func (c *connection) resolve(flags *pflag.FlagSet, getenv func(string) string) (client.Config, error) {
	for _, name := range []string{"addr", "user", "password-file", "ca", "timeout"} {
		variable := "DYNRING_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		if value := getenv(variable); value != "" && !flags.Changed(name) {
			if err := flags.Set(name, value); err != nil {
				return c.Config, fmt.Errorf("%s: %w", variable, err)
			}
		}
	}
	if len(c.Addrs) == 0 {
		return c.Config, errors.New("--addr is empty; name a node, or leave it out")
	}
	c.Password = getenv("DYNRING_PASSWORD")
	var err error
	if c.passwordFile != "" {
		if c.Password, err = textfile.Value(c.passwordFile); err != nil {
			return c.Config, fmt.Errorf("--password-file: %w", err)
		}
	}
	if flags.Changed("user") && c.Password == "" {
		return c.Config, errors.New("--user needs a password; give --password-file or DYNRING_PASSWORD")
	}
	if c.caFile != "" {
		ca, err := textfile.Value(c.caFile)
		if err != nil {
			return c.Config, fmt.Errorf("--ca: %w", err)
		}
		c.CA = []byte(ca)
	}
	return c.Config, nil
}
