package tree

import "fmt"

// Code is the outcome of an operation, numbered as ZooKeeper numbers it.
type Code int32

// The outcomes.
const (
	OK              Code = 0
	NotAttempted    Code = -2 // an earlier step of the multi failed
	Malformed       Code = -5
	Unimplemented   Code = -6
	BadArguments    Code = -8
	NoNode          Code = -101
	NoAuth          Code = -102
	BadVersion      Code = -103
	EphemeralParent Code = -108
	NodeExists      Code = -110
	NotEmpty        Code = -111
	InvalidACL      Code = -114
	AuthFailed      Code = -115
	NoWatcher       Code = -121
	NoReconfig      Code = -123
	QuotaExceeded   Code = -125 // the tree is full
)

// Err returns nil for OK, and otherwise an error that gives the number.
func (c Code) Err() error {
	if c == OK {
		return nil
	}
	return fmt.Errorf("ZooKeeper error %d", c)
}
