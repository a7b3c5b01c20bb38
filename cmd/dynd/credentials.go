package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Secrets have no flags, since any user of the machine can read a command line.
const (
	secretVariable   = variablePrefix + "SECRET"
	passwordVariable = variablePrefix + "ADMIN_PASSWORD"
)

func (s *settings) readCredentials() error {
	secret, err := s.readSecret("secret-file", secretVariable)
	if err != nil {
		return err
	}
	if secret != "" {
		// Without white space, a wrapped secret is the same whichever line ends its copy has.
		s.node.Secret = []byte(strings.Join(strings.Fields(secret), ""))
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
	text, err := readText(path)
	value := strings.TrimSpace(string(text))
	if err == nil && value == "" {
		err = errors.New("the file is empty")
	}
	if err != nil {
		return "", fmt.Errorf("--%s %s: %w", flagName, path, err)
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
	chain, err := readText(s.tlsCert)
	if err != nil {
		return fmt.Errorf("--tls-cert %s: %w", s.tlsCert, err)
	}
	key, err := readText(s.tlsKey)
	if err != nil {
		return fmt.Errorf("--tls-key %s: %w", s.tlsKey, err)
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return fmt.Errorf("--tls-cert %s with --tls-key %s: %w", s.tlsCert, s.tlsKey, err)
	}
	s.node.ClientTLS = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	return nil
}
