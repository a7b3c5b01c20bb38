package quorum

import (
	"encoding/binary"
	"errors"
	"fmt"

	"dynring/storage"
	"dynring/topology"
	"dynring/transport"
)

// The kinds of failure, for errors.Is. Only after ErrUnknownOutcome may anything have been written.
var (
	ErrInvalid        = errors.New("invalid request")
	ErrConflict       = errors.New("refused for what the record holds")
	ErrOverloaded     = errors.New("overloaded")
	ErrUnavailable    = errors.New("unavailable")
	ErrDiskFull       = errors.New("disk full")
	ErrUnknownOutcome = errors.New("outcome unknown")
)

// ErrDropped says that a key's shelf has gone out of use since the caller looked at the map.
var ErrDropped = Errorf(ErrUnavailable, "the bucket or table was dropped or truncated meanwhile; try again")

var errDoubtful = Errorf(storage.ErrDamaged, "a stored record was damaged, and has yet to be checked against the other replicas")

var errNoMap = Errorf(ErrUnavailable, "this node is not serving: it is stopping, or has not joined a cluster yet; /readyz says which")

// kindError has a message for users, and a kind for programs.
type kindError struct {
	kind    error
	message string
}

func (e *kindError) Error() string { return e.message }
func (e *kindError) Unwrap() error { return e.kind }

// Errorf returns an error of the given kind whose text is only the message.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{kind, fmt.Sprintf(format, args...)}
}

// ShortfallError says that a request had too few replicas.
type ShortfallError struct {
	kindError
	Needed, Have int
	TimedOut     bool // the others were asked in vain, rather than known to be of no use
}

// staleError says that a node refused a call because it has a newer map.
type staleError struct{ node topology.NodeID }

func (*staleError) Error() string { return "the cluster map has changed; try again" }
func (*staleError) Unwrap() error { return ErrUnavailable }

// classify gives a kind to the refusals of the store and the transport.
func classify(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, storage.ErrFull):
		return Errorf(ErrDiskFull, "%v; free some space or add nodes", err)
	case errors.Is(err, storage.ErrBusy), errors.Is(err, transport.ErrBusy):
		return Errorf(ErrOverloaded, "%v; slow down and try again", err)
	case errors.Is(err, storage.ErrTooLarge):
		return Errorf(ErrInvalid, "%v; send it in parts", err)
	case errors.Is(err, storage.ErrClosed), errors.Is(err, transport.ErrNotSent):
		return Errorf(ErrUnavailable, "%v", err)
	}
	return err
}

// A reply starts with one of these codes, or with firstKind plus an index of wireKinds.
// The text of an error follows.
const (
	codeOK = iota
	codeStale
	codeOther
	firstKind

	codeLarge = 0xff // followed by the size of the record
)

var wireKinds = []error{ErrInvalid, ErrConflict, ErrOverloaded, ErrUnavailable, ErrDiskFull, ErrUnknownOutcome, storage.ErrDamaged}

func encodeError(err error) []byte {
	if large, ok := errors.AsType[storage.LargeError](err); ok {
		return binary.AppendUvarint([]byte{codeLarge}, uint64(large.Size))
	}
	code := byte(codeOther)
	for i, kind := range wireKinds {
		if errors.Is(err, kind) {
			code = firstKind + byte(i)
		}
	}
	return append([]byte{code}, err.Error()...)
}

func decodeReply(from topology.NodeID, reply []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, classify(err)
	}
	if len(reply) == 0 {
		return nil, errors.New("the node sent an empty reply")
	}
	switch code, rest := int(reply[0]), reply[1:]; {
	case code == codeOK:
		return rest, nil
	case code == codeStale:
		return nil, &staleError{from}
	case code == codeLarge:
		size, _ := binary.Uvarint(rest)
		return nil, storage.LargeError{Size: int(min(size, 2*storage.MaxStateSize))}
	case code >= firstKind && code-firstKind < len(wireKinds):
		return nil, &kindError{wireKinds[code-firstKind], string(rest)}
	default:
		return nil, errors.New(string(rest))
	}
}
