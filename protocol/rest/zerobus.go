package rest

import (
	"net/http"

	"lakeward/internal/entry"
)

func insertForZerobus(c *call) (any, error) {
	_, err := c.storeObjects(entry.Reading{Format: entry.JSON, EpochMicros: true})
	return struct{}{}, err
}

// zerobusRefusal keeps to the statuses that Zerobus's clients know.
func zerobusRefusal(status int, err error) (int, any) {
	code := "INVALID_PARAMETER_VALUE"
	switch status {
	case http.StatusUnauthorized:
		code = "UNAUTHENTICATED"
	case http.StatusForbidden:
		code = "PERMISSION_DENIED"
	case http.StatusNotFound:
		code = "NOT_FOUND"
	case http.StatusTooManyRequests:
		code = "RESOURCE_EXHAUSTED"
	case http.StatusRequestTimeout, http.StatusServiceUnavailable:
		status, code = http.StatusServiceUnavailable, "UNAVAILABLE"
	case http.StatusRequestEntityTooLarge:
		status, code = http.StatusBadRequest, "OUT_OF_RANGE"
	case http.StatusUnsupportedMediaType:
		status, code = http.StatusBadRequest, "BAD_REQUEST"
	default:
		status = http.StatusBadRequest
	}
	return status, map[string]string{"error_code": code, "message": err.Error()}
}
