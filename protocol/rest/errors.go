package rest

import (
	"errors"
	"fmt"
	"net/http"

	"lakeward/broker"
	"lakeward/internal/auth"
)

var (
	errNotReady = errors.New("the server is not ready")
	errStopping = fmt.Errorf("%w: stopping", errNotReady)
	errRequest  = errors.New("invalid request")
	errBody     = errors.New("the request's body did not arrive whole")
	errEncoding = errors.New("unsupported Content-Encoding")

	errBusy            = errors.New("the server cannot serve the tail now")
	errExpired         = errors.New("the records are no longer kept")
	errReplaced        = errors.New("the tail's position is no longer valid")
	errUnreadable      = errors.New("the records cannot be read")
	errUnauthenticated = errors.New("the credentials no longer hold")
)

// statusOf answers 408, 429 or 503 to all that may succeed if it is sent again.
func statusOf(err error) int {
	_, verdict := errors.AsType[*broker.BadRecordsError](err)
	switch own, coded := errors.AsType[*proxyError](err); {
	case coded:
		return own.status()
	case errors.Is(err, broker.ErrPooled):
		return http.StatusNotImplemented
	case errors.Is(err, broker.ErrForbidden):
		return http.StatusForbidden
	case errors.Is(err, auth.ErrRateLimited):
		return http.StatusTooManyRequests
	case errors.Is(err, errUnauthenticated):
		return http.StatusUnauthorized
	case errors.Is(err, errExpired), errors.Is(err, errReplaced):
		return http.StatusGone
	case errors.Is(err, errUnreadable):
		return http.StatusInternalServerError
	case errors.Is(err, errNotReady), errors.Is(err, errBusy), broker.Retriable(err):
		return http.StatusServiceUnavailable
	case errors.Is(err, broker.ErrUnknownTopic):
		return http.StatusNotFound
	case errors.Is(err, errBody):
		return http.StatusRequestTimeout
	case errors.Is(err, broker.ErrCursorMoved):
		return http.StatusConflict
	case errors.Is(err, broker.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errEncoding):
		return http.StatusUnsupportedMediaType
	case verdict, errors.Is(err, broker.ErrKeyReused):
		return http.StatusUnprocessableEntity
	}
	return http.StatusBadRequest
}

var ownCodes = map[int]string{
	http.StatusBadRequest:            "invalid",
	http.StatusUnauthorized:          "unauthenticated",
	http.StatusForbidden:             "forbidden",
	http.StatusNotFound:              "unknown_table",
	http.StatusRequestTimeout:        "timeout",
	http.StatusConflict:              "cursor_moved",
	http.StatusGone:                  "expired",
	http.StatusRequestEntityTooLarge: "too_large",
	http.StatusUnsupportedMediaType:  "unsupported_encoding",
	http.StatusUnprocessableEntity:   "key_reused",
	http.StatusTooManyRequests:       "rate_limited",
	http.StatusInternalServerError:   "unreadable",
	http.StatusNotImplemented:        "not_in_pool",
	http.StatusServiceUnavailable:    "unavailable",
}

// ownRefusal is the shape of errors under /v1/.
func ownRefusal(status int, err error) (int, any) {
	body := struct {
		Code    string             `json:"code"`
		Error   string             `json:"error"`
		Records []broker.BadRecord `json:"records,omitempty"`
	}{Code: ownCodes[status], Error: err.Error()}
	if verdict, ok := errors.AsType[*broker.BadRecordsError](err); ok {
		body.Code, body.Records = "bad_records", verdict.Records
	} else if errors.Is(err, broker.ErrOutcomeUnknown) {
		body.Code = "outcome_unknown"
	} else if errors.Is(err, errReplaced) {
		body.Code = "replaced"
	}
	return status, body
}
