package wire

// Error says why a request, or one operation of a batch, failed.
type Error struct {
	Code    string `json:"code"`    // for programs; one of the Code constants
	Message string `json:"message"` // for people: the cause and the way out
}

// ErrorReply is the body of every reply with a status of 400 or more.
type ErrorReply struct {
	Error Error `json:"error"`
}

// The codes of errors, in the order of their statuses.
const (
	CodeInvalid          = "invalid"
	CodeUnauthorized     = "unauthorized"
	CodeForbidden        = "forbidden"
	CodeNotFound         = "not_found"
	CodeNoRoute          = "no_route"
	CodeMethodNotAllowed = "method_not_allowed"
	CodeTooManySiblings  = "too_many_siblings"
	CodeRefused          = "refused"
	CodeTooLarge         = "too_large"
	CodeContextRequired  = "context_required"
	CodeOverloaded       = "overloaded"
	CodeInternal         = "internal"
	CodeUnavailable      = "unavailable"
	CodeUnknownOutcome   = "unknown_outcome"
	CodeDiskFull         = "disk_full"
)
