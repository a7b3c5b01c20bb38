package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"time"
)

// Credentials are what a Secure cluster and its clients use. The user is admin.
type Credentials struct {
	Secret, Password         string
	SecretFile, PasswordFile string
	CertFile, KeyFile        string      // self-signed, so CertFile is also the clients' authority
	CA                       []byte      // what CertFile holds
	TLS                      *tls.Config // for clients
}

func (c *Credentials) serverFlags() []string {
	return []string{"--secret-file=" + c.SecretFile, "--admin-password-file=" + c.PasswordFile, "--tls-cert=" + c.CertFile, "--tls-key=" + c.KeyFile}
}

// newCredentials writes a fresh set into dir, with a certificate for the subnet's first addresses.
func newCredentials(dir string, subnet netip.Addr) (*Credentials, error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "dynring test"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(24 * time.Hour),
		IPAddresses:           []net.IP{localhost.AsSlice()},
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	for range 64 {
		subnet = subnet.Next()
		template.IPAddresses = append(template.IPAddresses, subnet.AsSlice())
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	c := &Credentials{
		Secret:       rand.Text() + rand.Text(),
		Password:     rand.Text(),
		SecretFile:   filepath.Join(dir, "secret"),
		PasswordFile: filepath.Join(dir, "password"),
		CertFile:     filepath.Join(dir, "cert.pem"),
		KeyFile:      filepath.Join(dir, "key.pem"),
		CA:           pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		TLS:          &tls.Config{RootCAs: x509.NewCertPool()},
	}
	c.TLS.RootCAs.AppendCertsFromPEM(c.CA)
	return c, errors.Join(
		os.WriteFile(c.SecretFile, []byte(c.Secret+"\n"), 0o600),
		os.WriteFile(c.PasswordFile, []byte(c.Password+"\n"), 0o600),
		os.WriteFile(c.CertFile, c.CA, 0o600),
		os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes}), 0o600),
	)
}
