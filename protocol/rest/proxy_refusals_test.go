package rest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/registry"
	"lakeward/internal/schemas"
)

func TestProxyV3CountsEachRefusedRecord(t *testing.T) {
	r := newProxyRig(t)
	const good, bad = `{"value":{"type":"STRING","data":"good"}}`, `{"value":{"type":"STRING","data":"bad"}}`
	r.want(proxyRecordsPath("strict"), "", bad+good+bad+`{"value":{"type":"NONE","data":1}}`, 200, "it is bad")
	const series = `lakeward_http_refusals_total{route="POST /v3/clusters/{cluster}/topics/{topic}/records",status=`
	(&served{t: t, registry: r.metrics}).wantMetrics(series+`"422"} 2`, series+`"400"} 1`)
}

func TestProxySaysWhenToTryAgain(t *testing.T) {
	r, mux := newProxyRig(t), http.NewServeMux()
	door := Mount(mux, Options{
		Broker: func() (*broker.Broker, error) { return r.broker, nil },
		FindSchema: func(context.Context, *auth.Principal, registry.Query) (registry.Found, error) {
			return registry.Found{}, schemas.ErrUnreachable
		},
	})
	defer door.Stop()
	registry.Mount(mux, func() (*registry.Registry, error) { return nil, errStopping })
	for path, body := range map[string]string{
		"/topics/a":                  `{"value_schema_id":1,"records":[{"value":1}]}`,
		proxyRecordsPath("a"):        `{"value":{"schema_id":1,"data":1}}`,
		"/subjects/a-value/versions": `{"schema":"\"int\""}`,
	} {
		request := httptest.NewRequestWithContext(auth.NewContext(t.Context(), auth.Anonymous), http.MethodPost, path, strings.NewReader(body))
		if path == "/topics/a" {
			request.Header.Set("Content-Type", "application/vnd.kafka.avro.v2+json")
		}
		response := httptest.NewRecorder()
		if mux.ServeHTTP(response, request); response.Code != http.StatusServiceUnavailable || response.Header().Get("Retry-After") != "1" {
			t.Errorf("%s: %d %v %s", path, response.Code, response.Header(), response.Body)
		}
	}
}
