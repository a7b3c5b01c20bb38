package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"dynring/cmd/internal/textfile"
)

// Secrets have no flags, since any user of the machine can read a command line.
const (
	secretVariable       = variablePrefix + "SECRET"
	secondSecretVariable = variablePrefix + "SECOND_SECRET"
	passwordVariable     = variablePrefix + "ADMIN_PASSWORD"
)

func (s *settings) readCredentials() (err error) {
	if s.node.Secret, err = s.readClusterSecret("secret-file", secretVariable); err != nil {
		return err
	}
	if s.node.SecondSecret, err = s.readClusterSecret("second-secret-file", secondSecretVariable); err != nil {
		return err
	}
	password, err := s.readSecret("admin-password-file", passwordVariable)
	if err != nil {
		return err
	}
	if !utf8.ValidString(password) || strings.ContainsFunc(password, unicode.IsControl) {
		return fmt.Errorf("the password in --admin-password-file or %s must be one line of UTF-8 text", passwordVariable)
	}
	s.node.AdminPassword = password
	return s.readCertificate()
}

func (s *settings) readClusterSecret(flagName, variable string) ([]byte, error) {
	secret, err := s.readSecret(flagName, variable)
	if secret == "" {
		return nil, err
	}
	// Without white space, a wrapped secret is the same whichever line ends its copy has.
	return []byte(strings.Join(strings.Fields(secret), "")), nil
}

// readSecret returns the text of the file that a flag names, or of the variable that stands in for it.
func (s *settings) readSecret(flagName, variable string) (string, error) {
	flag := s.flags.Lookup(flagName)
	if value := strings.TrimSpace(os.Getenv(variable)); value != "" && !flag.Changed {
		if os.Getenv(variableFor(flagName)) != "" {
			return "", fmt.Errorf("both %s and %s are set; keep one", variable, variableFor(flagName))
		}
		return value, nil
	}
	path := flag.Value.String()
	if path == "" {
		return "", nil
	}
	value, err := textfile.Value(path)
	if err != nil {
		return "", fmt.Errorf("--%s %w", flagName, err)
	}
	return value, nil
}

func (s *settings) readCertificate() error {
	if s.tlsCert == "" && s.tlsKey == "" {
		return nil
	}
	if s.tlsCert == "" || s.tlsKey == "" {
		return errors.New("--tls-cert and --tls-key go together")
	}
	files := &certificateFiles{certPath: s.tlsCert, keyPath: s.tlsKey, log: s.logger(os.Stderr)}
	s.node.ClientTLS = &tls.Config{GetCertificate: files.get, MinVersion: tls.VersionTLS12}
	var err error
	files.current, err = files.load()
	return err
}
