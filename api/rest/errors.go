package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"dynring/api/wire"
	"dynring/auth"
	"dynring/backup"
	"dynring/cluster"
	"dynring/coordination"
	"dynring/coordination/config"
	"dynring/coordination/lock"
	"dynring/kv"
	"dynring/quorum"
	"dynring/table"
)

// statuses maps the models' errors to replies. The first match wins.
var statuses = []struct {
	err    error
	status int
	code   string
}{
	{quorum.ErrUnknownOutcome, http.StatusGatewayTimeout, wire.CodeUnknownOutcome},
	{auth.ErrForbidden, http.StatusForbidden, wire.CodeForbidden},
	{auth.ErrNoUser, http.StatusNotFound, wire.CodeNotFound},
	{auth.ErrExists, http.StatusConflict, wire.CodeRefused},
	{kv.ErrTooManySiblings, http.StatusConflict, wire.CodeTooManySiblings},
	{kv.ErrTooLarge, http.StatusRequestEntityTooLarge, wire.CodeTooLarge},
	{kv.ErrContextRequired, http.StatusPreconditionRequired, wire.CodeContextRequired},
	{table.ErrNoTable, http.StatusNotFound, wire.CodeNoTable},
	{table.ErrExists, http.StatusConflict, wire.CodeTableExists},
	{table.ErrTooLarge, http.StatusRequestEntityTooLarge, wire.CodeTooLarge},
	{backup.ErrRefused, http.StatusConflict, wire.CodeRefused},
	{cluster.ErrNoMember, http.StatusNotFound, wire.CodeNotFound},
	{cluster.ErrNoRepair, http.StatusNotFound, wire.CodeNotFound},
	{cluster.ErrRefused, http.StatusConflict, wire.CodeRefused},
	{quorum.ErrInvalid, http.StatusBadRequest, wire.CodeInvalid},
	{quorum.ErrOverloaded, http.StatusTooManyRequests, wire.CodeOverloaded},
	{quorum.ErrDiskFull, http.StatusInsufficientStorage, wire.CodeDiskFull},
	{quorum.ErrUnavailable, http.StatusServiceUnavailable, wire.CodeUnavailable},
	{coordination.ErrInvalid, http.StatusBadRequest, wire.CodeInvalid},
	{coordination.ErrOverloaded, http.StatusTooManyRequests, wire.CodeOverloaded},
	{coordination.ErrUnavailable, http.StatusServiceUnavailable, wire.CodeUnavailable},
	{coordination.ErrUnknownOutcome, http.StatusGatewayTimeout, wire.CodeUnknownOutcome},
	{lock.ErrFree, http.StatusNotFound, wire.CodeNotFound},
	{lock.ErrHeld, http.StatusConflict, wire.CodeLockHeld},
	{lock.ErrNotHeld, http.StatusConflict, wire.CodeLeaseLost},
	{lock.ErrTooMany, http.StatusTooManyRequests, wire.CodeOverloaded},
	{lock.ErrLapsed, http.StatusServiceUnavailable, wire.CodeUnavailable},
	{config.ErrPrecondition, http.StatusPreconditionFailed, wire.CodePreconditionFailed},
	{config.ErrTooLarge, http.StatusRequestEntityTooLarge, wire.CodeTooLarge},
	// A bare cancellation does not say how far the request had come.
	{context.Canceled, http.StatusGatewayTimeout, wire.CodeUnknownOutcome},
	{context.DeadlineExceeded, http.StatusGatewayTimeout, wire.CodeUnknownOutcome},
}

// httpError is an error that knows its reply.
type httpError struct {
	status        int
	code, message string
}

func (r *httpError) Error() string { return r.message }

func (r *httpError) body() wire.Error { return wire.Error{Code: r.code, Message: r.message} }

func invalid(format string, args ...any) error {
	return &httpError{http.StatusBadRequest, wire.CodeInvalid, fmt.Sprintf(format, args...)}
}

func tooLarge(format string, args ...any) error {
	return &httpError{http.StatusRequestEntityTooLarge, wire.CodeTooLarge, fmt.Sprintf(format, args...)}
}

func unavailable(cause error) error {
	return &httpError{http.StatusServiceUnavailable, wire.CodeUnavailable, cause.Error()}
}

func httpErrorOf(err error) *httpError {
	if r, ok := errors.AsType[*httpError](err); ok {
		return r
	}
	for _, s := range statuses {
		if errors.Is(err, s.err) {
			return &httpError{s.status, s.code, err.Error()}
		}
	}
	return &httpError{http.StatusInternalServerError, wire.CodeInternal, err.Error()}
}

func (h *Handler) fail(c *call, route *route, err error) {
	r := httpErrorOf(err)
	routeName := "none"
	if route != nil {
		routeName = route.String()
	}
	h.metrics.errors.WithLabelValues(routeName, r.code).Inc()
	switch r.status {
	case http.StatusInternalServerError:
		h.log.Error("request failed", "route", routeName, "error", err)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		c.w.Header().Set("Retry-After", "1")
	}
	if c.r.ContentLength != 0 && !c.bodyRead {
		// To keep the connection, the server would wait for the rest of the body before it answered.
		c.w.Header().Set("Connection", "close")
	}
	_ = c.replyJSON(r.status, wire.ErrorReply{Error: r.body()}) // two strings always encode
	if r.status == http.StatusRequestEntityTooLarge || r.status == http.StatusTooManyRequests {
		c.discardBody(&h.discards)
	}
}
