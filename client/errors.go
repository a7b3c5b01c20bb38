package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"dynring/api/wire"
)

// The kinds of failure, for errors.Is. Only after ErrUnknownOutcome may a write have happened.
var (
	ErrInvalid            = errors.New("bad request")
	ErrUnauthorized       = errors.New("login refused")
	ErrForbidden          = errors.New("forbidden")
	ErrNotFound           = errors.New("not found")
	ErrConflict           = errors.New("conflict")
	ErrPreconditionFailed = errors.New("precondition failed")
	ErrTooLarge           = errors.New("too large")
	ErrContextRequired    = errors.New("context required")
	ErrOverloaded         = errors.New("overloaded")
	ErrUnavailable        = errors.New("unavailable")
	ErrUnknownOutcome     = errors.New("outcome unknown")
	ErrDiskFull           = errors.New("disk full")
	// ErrUnreachable says that no node gave an answer.
	ErrUnreachable = errors.New("no answer")
)

var kindOfStatus = map[int]error{
	http.StatusBadRequest:            ErrInvalid,
	http.StatusUnauthorized:          ErrUnauthorized,
	http.StatusForbidden:             ErrForbidden,
	http.StatusNotFound:              ErrNotFound,
	http.StatusConflict:              ErrConflict,
	http.StatusPreconditionFailed:    ErrPreconditionFailed,
	http.StatusRequestEntityTooLarge: ErrTooLarge,
	http.StatusPreconditionRequired:  ErrContextRequired,
	http.StatusTooManyRequests:       ErrOverloaded,
	http.StatusServiceUnavailable:    ErrUnavailable,
	http.StatusGatewayTimeout:        ErrUnknownOutcome,
	http.StatusInsufficientStorage:   ErrDiskFull,
}

// Error is a node's refusal. It matches one of the kinds above.
type Error struct {
	Status  int
	Code    string // empty when something other than a node answered, such as a proxy
	Message string
}

func (e *Error) Error() string { return e.Message }

// Is matches the kind that the status stands for. A 404 for an unknown route, or from
// some other server, says nothing about a key, so it matches none.
func (e *Error) Is(kind error) bool {
	return e.Code != "" && e.Code != wire.CodeNoRoute && kindOfStatus[e.Status] == kind
}

// Temporary reports whether the same request may succeed later. If the error is also
// ErrUnknownOutcome, repeat the request only if doing it twice is harmless.
func Temporary(err error) bool {
	return errors.Is(err, ErrOverloaded) || errors.Is(err, ErrUnavailable) ||
		errors.Is(err, ErrUnknownOutcome) || errors.Is(err, ErrUnreachable)
}

// errorOf reads a reply whose status is 400 or more.
func errorOf(node string, r reply, readOnly bool) error {
	var body wire.ErrorReply
	if json.Unmarshal(r.body, &body) != nil || body.Error.Code == "" {
		body.Error = wire.Error{Message: fmt.Sprintf("%s answered %d, but not as a dynring node does: %.200q", node, r.status, r.body)}
	}
	err := &Error{Status: r.status, Code: body.Error.Code, Message: body.Error.Message}
	if r.status >= http.StatusInternalServerError && !errors.Is(err, kindOfStatus[r.status]) {
		return unanswered(node, err, !readOnly)
	}
	return err
}

// unanswered reports an attempt that ended without a node's verdict.
func unanswered(node string, cause error, mayHaveWritten bool) error {
	if mayHaveWritten {
		return fmt.Errorf("%w: the write was sent to %s and may have happened: %w", ErrUnknownOutcome, node, cause)
	}
	return fmt.Errorf("%w from %s: %w", ErrUnreachable, node, cause)
}
