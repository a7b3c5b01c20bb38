package auth

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"dynring/quorum"
)

const (
	defaultIterations = 600_000
	minPasswordSize   = 8
	maxPasswordSize   = 1024
	// maxSources bounds the addresses that are remembered, of each kind.
	maxSources = 10_000
)

// passwordHash is "pbkdf2-sha256 ITERATIONS SALT KEY". The empty one matches no password.
type passwordHash string

const hashLayout = "pbkdf2-sha256 %d %s %x"

func hashPassword(password string, iterations int) (passwordHash, error) {
	if len(password) < minPasswordSize || len(password) > maxPasswordSize || !utf8.ValidString(password) || strings.ContainsFunc(password, unicode.IsControl) {
		return "", quorum.Errorf(quorum.ErrInvalid, "a password must be one line of UTF-8 text, of %d to %d bytes", minPasswordSize, maxPasswordSize)
	}
	salt := rand.Text()
	key, err := pbkdf2.Key(sha256.New, password, []byte(salt), iterations, sha256.Size)
	return passwordHash(fmt.Sprintf(hashLayout, iterations, salt, key)), err
}

func (h passwordHash) matches(password string) bool {
	var iterations int
	var salt string
	var want []byte
	// HMAC pads its key with zeros, so a password with some added would pass, and be remembered.
	if _, err := fmt.Sscanf(string(h), hashLayout, &iterations, &salt, &want); err != nil || strings.Contains(password, "\x00") {
		return false
	}
	key, err := pbkdf2.Key(sha256.New, password, []byte(salt), iterations, sha256.Size)
	return err == nil && subtle.ConstantTimeCompare(key, want) == 1
}

// credential is a user's password, and what this node has learnt of it.
type credential struct {
	hash passwordHash
	// proven is a quick hash of the password, once somebody has given it. From then on no
	// login, right or wrong, costs a slow one. It never leaves this process's memory.
	proven  atomic.Pointer[[sha256.Size]byte]
	sources sourceSet // that have given it
}

func (c *credential) remember(password string) { c.proven.Store(new(sha256.Sum256([]byte(password)))) }

func (c *credential) remembers(password string) bool {
	proven, given := c.proven.Load(), sha256.Sum256([]byte(password))
	return proven != nil && subtle.ConstantTimeCompare(proven[:], given[:]) == 1
}

// sourceSet is a set of addresses that starts afresh when it is full.
type sourceSet struct {
	mu      sync.RWMutex
	sources map[netip.Addr]bool
}

func (s *sourceSet) has(source netip.Addr) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.sources[source]
}

func (s *sourceSet) add(source netip.Addr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sources == nil || len(s.sources) >= maxSources {
		s.sources = map[netip.Addr]bool{}
	}
	s.sources[source] = true
}

func (s *sourceSet) remove(source netip.Addr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sources, source)
}
