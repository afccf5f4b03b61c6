package registry

import (
	"errors"
	"fmt"
)

// Confluent's error codes. The first three digits are the HTTP status.
const (
	codeBadRequest        = 400
	codeNoRoute           = 404
	codeIncompatible      = 409
	codeTooLarge          = 413
	codeUnavailable       = 503
	CodeForbidden         = 40301
	CodeNoSubject         = 40401
	CodeNoVersion         = 40402
	CodeNoSchema          = 40403
	codeSubjectDeleted    = 40404
	codeSubjectNotDeleted = 40405
	CodeVersionDeleted    = 40406
	codeVersionNotDeleted = 40407
	codeNoCompatibility   = 40408
	codeNoMode            = 40409
	codeInvalidSchema     = 42201
	codeInvalidVersion    = 42202
	codeInvalidLevel      = 42203
	codeInvalidMode       = 42204
	codeNotPermitted      = 42205
	codeReferenced        = 42206
	codeInvalidSubject    = 42208
	codeSchemaTooLarge    = 42209
	codeStore             = 50001
)

// Error is a refusal, as the API sends it.
type Error struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Status is the HTTP status that goes with the code.
func (e *Error) Status() int {
	if e.Code >= 10000 {
		return e.Code / 100
	}
	return e.Code
}

func refuse(code int, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

// CodeOf returns the code of the Error in err, or 0.
func CodeOf(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return 0
}

// Some clients match these three by the words with which Confluent's begin.

func noSubject(name string) error { return refuse(CodeNoSubject, "Subject '%s' not found.", name) }

func noVersion(number int32) error { return refuse(CodeNoVersion, "Version %d not found.", number) }

func noSchema(what any) error { return refuse(CodeNoSchema, "Schema %v not found", what) }
