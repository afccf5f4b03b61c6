package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/registry"
	"lakeward/protocol/rest/internal/serializer"
)

const contentTypeV2 = "application/vnd.kafka.v2+json"

// proxy serves the produce API of Confluent's REST Proxy. It stores the bytes that
// the proxy would send to Kafka, so a table reads them as it reads a producer's.
type proxy struct {
	find        func(context.Context, *auth.Principal, registry.Query) (registry.Found, error)
	serializers serializer.Cache
}

func (d *Door) mountProxy(mux *http.ServeMux) {
	p := &proxy{find: d.options.FindSchema}
	v2 := route{door: d, contentType: contentTypeV2, refusal: refusalV2, serve: p.produceV2}
	mux.Handle("POST /topics/{topic}", v2)
	mux.Handle("POST /topics/{topic}/partitions/{partition}", v2)
	// Confluent Server and Confluent Cloud have the longer path.
	for _, clusters := range []string{"/v3/clusters", "/kafka/v3/clusters"} {
		mux.Handle("GET "+clusters, route{door: d, refusal: refusalV3, serve: listClusters})
		mux.Handle("GET "+clusters+"/{cluster}", route{door: d, refusal: refusalV3, serve: getCluster})
		mux.Handle("POST "+clusters+"/{cluster}/topics/{topic}/records", route{door: d, refusal: refusalV3, serve: p.produceV3})
	}
}

// The proxy's error codes, besides plain statuses. The first three digits are the status.
const (
	codeUnauthenticated = 40101
	codeForbidden       = 40301
	codeNoTopic         = 40401
	codeNoPartition     = 40402
	codeNoTopicV3       = 40403
	codeNoKeySchema     = 42201
	codeNoValueSchema   = 42202
	codeInvalidSchema   = 42205
	codeRegistry        = 42207
	// codeRetriable goes with 503, which is what the door's other routes say.
	codeRetriable = 50003

	proxyMessageMax = 1000
)

// proxyError is a refusal with its code, as it is sent.
type proxyError struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func (e *proxyError) Error() string { return e.Message }

// status is the first three digits of the code.
func (e *proxyError) status() int {
	if e.Code >= 10000 {
		return e.Code / 100
	}
	return e.Code
}

func proxyErrorf(code int, format string, args ...any) error {
	return &proxyError{code, fmt.Sprintf(format, args...)}
}

func refusalV2(status int, err error) (int, any) { return explain(status, err) }

func refusalV3(status int, err error) (int, any) {
	status, body := explain(status, err)
	switch body.Code {
	case codeUnauthenticated, codeForbidden:
	case codeNoTopic, codeNoPartition:
		body.Code = codeNoTopicV3
	default:
		body.Code = status
	}
	return status, body
}

func explain(status int, err error) (int, proxyError) {
	code := status
	switch own, ok := errors.AsType[*proxyError](err); {
	case ok:
		code = own.Code
	case errors.Is(err, broker.ErrUnknownPartition) && !errors.Is(err, broker.ErrUnknownTopic):
		status, code = http.StatusNotFound, codeNoPartition
	case status == http.StatusUnauthorized:
		code = codeUnauthenticated
	case status == http.StatusForbidden:
		code = codeForbidden
	case status == http.StatusNotFound:
		code = codeNoTopic
	}
	if code == http.StatusServiceUnavailable {
		code = codeRetriable
	}
	return status, proxyError{code, fmt.Sprintf("%.*s", proxyMessageMax, err.Error())}
}
