package main

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"dynring/cmd/internal/textfile"
)

// rereadAfter spaces the looks at the files. They are taken at handshakes, so an idle node takes none.
const rereadAfter = time.Second

// certificateFiles is the certificate for clients. It follows its files, and keeps the last
// good pair while they are unreadable or do not match, as when only one has been replaced yet.
type certificateFiles struct {
	certPath, keyPath string
	log               *slog.Logger

	mu        sync.Mutex
	current   *tls.Certificate
	read      time.Time
	complaint string // the last one logged
}

func (f *certificateFiles) load() (*tls.Certificate, error) {
	chain, err := textfile.Read(f.certPath)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert %w", err)
	}
	key, err := textfile.Read(f.keyPath)
	if err != nil {
		return nil, fmt.Errorf("--tls-key %w", err)
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert %s with --tls-key %s: %w", f.certPath, f.keyPath, err)
	}
	return &certificate, nil
}

func (f *certificateFiles) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.read) < rereadAfter {
		return f.current, nil
	}
	f.read = time.Now()
	next, err := f.load()
	if err != nil {
		if f.complaint != err.Error() {
			f.complaint = err.Error()
			f.log.Warn("keeping the certificate in use", "error", err)
		}
		return f.current, nil
	}
	if !bytes.Equal(next.Leaf.Raw, f.current.Leaf.Raw) {
		f.log.Info("serving a new certificate", "expires", next.Leaf.NotAfter)
	}
	f.current, f.complaint = next, ""
	return next, nil
}
