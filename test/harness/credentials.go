package harness

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"dynring/cmd/dynctl/setup"
)

// Credentials are what a Secure cluster and its clients use. The user is admin.
type Credentials struct {
	Secret, Password         string
	SecretFile, PasswordFile string
	CertFile, KeyFile        string
	CAFile                   string      // the clients' authority
	CA                       []byte      // what CAFile holds
	TLS                      *tls.Config // for clients
}

func (c *Credentials) serverFlags() []string {
	return []string{"--secret-file=" + c.SecretFile, "--admin-password-file=" + c.PasswordFile, "--tls-cert=" + c.CertFile, "--tls-key=" + c.KeyFile}
}

// newCredentials has setup write a fresh set under dir, with one certificate for the subnet's first addresses.
func newCredentials(dir string, subnet netip.Addr) (*Credentials, error) {
	host := setup.Host{Name: "all"}
	for range 64 {
		subnet = subnet.Next()
		host.Aliases = append(host.Aliases, subnet.String())
	}
	written, err := setup.Write(setup.Options{Dir: filepath.Join(dir, "credentials"), Hosts: []setup.Host{host}, ConfigDir: "/", DataDir: "/"})
	if err != nil {
		return nil, err
	}
	at := func(name string) string { return filepath.Join(written.Nodes[0].Folder, name) }
	read := func(path string) string {
		text, failure := os.ReadFile(path)
		err = errors.Join(err, failure)
		return strings.TrimSpace(string(text))
	}
	c := &Credentials{
		SecretFile: at("secret"), PasswordFile: at("admin-password"), CertFile: at("cert.pem"), KeyFile: at("key.pem"), CAFile: at(setup.CAFile),
		TLS: &tls.Config{RootCAs: x509.NewCertPool()},
	}
	c.Secret, c.Password, c.CA = read(c.SecretFile), read(c.PasswordFile), []byte(read(c.CAFile))
	c.TLS.RootCAs.AppendCertsFromPEM(c.CA)
	return c, err
}
