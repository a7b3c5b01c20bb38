package transport

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// DeriveKey returns 32 bytes that depend on the cluster secret and on what they are for.
func DeriveKey(secret []byte, purpose string) ([]byte, error) {
	return hkdf.Key(sha256.New, secret, nil, "dynring "+purpose, 32)
}

func peerKey(secret []byte) (ed25519.PrivateKey, error) {
	seed, err := DeriveKey(secret, "peer key")
	if err != nil {
		return nil, err
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

// memberTLS has each side prove that it knows the cluster secret: both derive the same
// key pair from it, and accept no other but that of the second secret, if there is one.
// Names, addresses and dates play no part.
func memberTLS(secret, second []byte) (*tls.Config, error) {
	key, err := peerKey(secret)
	if err != nil {
		return nil, err
	}
	secondKey := key
	if second != nil {
		if secondKey, err = peerKey(second); err != nil {
			return nil, err
		}
	}
	template := &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("make the peer certificate: %w", err)
	}
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:                  tls.RequireAnyClientCert,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
		InsecureSkipVerify:          true, //nolint:gosec // VerifyConnection takes the place of the check of names
		VerifyConnection: func(state tls.ConnectionState) error {
			if theirs, ok := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey); !ok || !theirs.Equal(key.Public()) && !theirs.Equal(secondKey.Public()) {
				return errors.New("the peer has another cluster secret")
			}
			return nil
		},
	}, nil
}
