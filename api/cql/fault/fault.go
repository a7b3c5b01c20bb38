// Package fault holds the errors that CQL clients see, with the codes and fields of
// Cassandra's native protocol. Drivers decide from those whether to try again.
package fault

import "fmt"

// Code is the protocol's number for a kind of error.
type Code int32

// The codes in use.
const (
	Server         Code = 0x0000
	Protocol       Code = 0x000A
	BadCredentials Code = 0x0100
	Unavailable    Code = 0x1000
	Overloaded     Code = 0x1001
	Bootstrapping  Code = 0x1002
	Truncate       Code = 0x1003
	WriteTimeout   Code = 0x1100
	ReadTimeout    Code = 0x1200
	ReadFailure    Code = 0x1300
	WriteFailure   Code = 0x1500
	Syntax         Code = 0x2000
	Unauthorized   Code = 0x2100
	Invalid        Code = 0x2200
	Config         Code = 0x2300
	AlreadyExists  Code = 0x2400
	Unprepared     Code = 0x2500
)

// maxMessageSize keeps a message that quotes its input well within the protocol's 64 KiB.
const maxMessageSize = 2000

// Error is an error response. Code says which of the other fields count.
type Error struct {
	Code    Code
	Message string

	Consistency    uint16
	Required, Have int // replicas needed; replicas alive, or heard from
	Failures       int
	WriteType      string
	DataPresent    bool

	Keyspace, Table string // what already exists
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error that has only a message.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf("%.*s", maxMessageSize, fmt.Sprintf(format, args...))}
}

// Invalidf refuses a statement that is well formed but cannot be run.
func Invalidf(format string, args ...any) error { return Errorf(Invalid, format, args...) }

// Unsupported refuses a part of CQL that dynring lacks.
func Unsupported(feature string) error {
	return Invalidf("dynring does not support %s; docs/cql.md lists what works", feature)
}
