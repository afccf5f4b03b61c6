package rest

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/config"
	"lakeward/internal/entry"
	"lakeward/internal/registry"
	"lakeward/internal/store"
	"lakeward/wal"
)

// proxyRig has topics of three partitions. The topic "strict" refuses the value "bad".
type proxyRig struct {
	t       testing.TB
	log     *wal.Log
	broker  *broker.Broker
	door    *Door
	mux     *http.ServeMux
	who     *auth.Principal
	metrics *prometheus.Registry
}

const proxyMemoryBytes = 256 << 20

func proxyMust(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newProxyRig(t testing.TB) *proxyRig {
	r, lake := &proxyRig{t: t, mux: http.NewServeMux(), who: auth.Anonymous, metrics: prometheus.NewRegistry()}, store.Local(vfs.NewMem(), "/lake")
	var err error
	r.log, err = wal.Open("data", wal.Options{FS: vfs.NewMem(), MemoryBytes: 1})
	proxyMust(t, err)
	r.broker, err = broker.New(r.log, broker.Options{
		Lake: lake, MemoryBytes: proxyMemoryBytes, Registerer: r.metrics,
		Settings: func(topic string) config.Topic {
			return config.Topic{Partitions: 3, QuotaBytes: 1 << 30, RefuseBadRecords: topic == "strict"}
		},
		Judge: func(_ context.Context, _ string, e entry.Entry, report func(int, string)) (bad int, _ error) {
			for i, record := range proxyRecords(t, e) {
				if strings.Contains(record, `"bad"`) {
					report(i, "it is bad")
					bad++
				}
			}
			return bad, nil
		},
	})
	proxyMust(t, err)
	schemas, err := registry.Open(r.log, registry.Options{Lake: lake})
	proxyMust(t, err)
	registry.Mount(r.mux, func() (*registry.Registry, error) { return schemas, nil })
	r.door = Mount(r.mux, Options{Registerer: r.metrics, Broker: func() (*broker.Broker, error) { return r.broker, nil }, FindSchema: schemas.Find})
	t.Cleanup(func() {
		r.door.Stop()
		r.awaitLeased(false)
		schemas.Close()
		proxyMust(t, errors.Join(r.broker.Close(), r.log.Close()))
	})
	return r
}

func (r *proxyRig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mux.ServeHTTP(w, request.WithContext(auth.NewContext(request.Context(), r.who)))
}

// proxyRecords shows each as its partition, key and value, then any timestamp and headers.
func proxyRecords(t testing.TB, e entry.Entry) (shown []string) {
	show := func(data []byte) string {
		if data == nil {
			return "null"
		}
		return fmt.Sprintf("%.60q", data)
	}
	var reader entry.Reader
	proxyMust(t, reader.Reset(e))
	for record := new(entry.Record); reader.Next(record); {
		text := fmt.Sprintf("%d %s %s", e.Partition, show(record.Key), show(record.Value))
		if record.TimestampMillis != -1 {
			text += fmt.Sprint(" @", record.TimestampMillis)
		}
		for name, value := range record.Headers() {
			text += fmt.Sprintf(" %s=%s", name, show(value))
		}
		shown = append(shown, text)
	}
	return shown
}

func (r *proxyRig) stored(topic string) (all []string) {
	proxyMust(r.t, r.log.Read(topic, 0, r.log.Extent(topic).End, func(found wal.Entry) bool {
		e, err := entry.Parse(bytes.Clone(found.Data))
		proxyMust(r.t, err)
		all = append(all, proxyRecords(r.t, e)...)
		return true
	}))
	return all
}

func (r *proxyRig) wantStored(topic string, want ...string) {
	r.t.Helper()
	if got := r.stored(topic); !slices.Equal(got, want) {
		r.t.Errorf("topic %s holds\n%.2000s\nwant\n%.2000s", topic, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// send posts to a path, with a v2 format or none, or gets it if the body is "GET".
func (r *proxyRig) send(path, format, body string) (int, string) {
	request := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
	if body == http.MethodGet {
		request = httptest.NewRequest(http.MethodGet, path, nil)
	} else if format != "" {
		request.Header.Set("Content-Type", "application/vnd.kafka."+format+".v2+json; charset=UTF-8")
	}
	response := httptest.NewRecorder()
	r.ServeHTTP(response, request)
	return response.Code, response.Body.String()
}

func (r *proxyRig) want(path, format, body string, status int, parts ...string) string {
	r.t.Helper()
	code, answer := r.send(path, format, body)
	if code != status || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(answer, part) }) {
		r.t.Errorf("%s %.200s: got %d %.600s; want %d with %q", path, body, code, answer, status, parts)
	}
	return answer
}

func proxySchema(kind string) string {
	return fmt.Sprintf("%q", `{"type":"record","name":"a.U","fields":[{"name":"n","type":"`+kind+`"}]}`)
}

func proxyFramed(id int32, rest string) string {
	return fmt.Sprintf("%q", string([]byte{0, byte(id >> 24), byte(id >> 16), byte(id >> 8), byte(id)})+rest)
}

// register returns the id that the registry's own route gives.
func (r *proxyRig) register(subject, body string) int32 {
	var receipt struct{ ID int32 }
	proxyMust(r.t, json.Unmarshal([]byte(r.want("/subjects/"+subject+"/versions", "", body, 200)), &receipt))
	return receipt.ID
}

func TestProxyV2KeepsBytesAndOrder(t *testing.T) {
	r := newProxyRig(t)
	offsets := func(pairs ...int) string {
		var all []string
		for pair := range slices.Chunk(pairs, 2) {
			all = append(all, fmt.Sprintf(`{"partition":%d,"offset":%d,"error_code":null,"error":null}`, pair[0], pair[1]))
		}
		return `{"offsets":[` + strings.Join(all, ",") + `],"key_schema_id":null,"value_schema_id":null}`
	}
	r.want("/topics/a", "json", "\ufeff"+`{"records":[{"key":{ "k": 1 },"value":{"n":1.10}},{"value":"x","partition":2},{"key":"k","value":null},{}]}`+"\r\n",
		200, offsets(0, 0, 2, 1, 0, 2, 0, 3))
	r.want("/topics/a/partitions/1", "binary", `{"records":[{"key":"","value":"+\/8="},{"value":"-_8"}],"value_schema":null}`, 200, offsets(1, 4, 1, 5))
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write([]byte(`{"records":[{"value":1}]}`))
	proxyMust(t, errors.Join(err, packer.Close()))
	r.want("/topics/packed", "json", packed.String(), 200, offsets(0, 0))
	r.wantStored("a", `0 "{\"k\":1}" "{\"n\":1.10}"`, `2 null "\"x\""`, `0 "\"k\"" null`, `0 null null`, `1 "" "\xfb\xff"`, `1 null "\xfb\xff"`)
}

func TestProxyV2RegistersSchemas(t *testing.T) {
	r := newProxyRig(t)
	r.who = auth.NewPrincipal("writer", auth.Grants{Write: []string{"a", "b"}})
	answer := r.want("/topics/a", "avro", `{"key_schema":"\"string\"","value_schema":`+proxySchema("int")+`,"records":[{"key":"k","value":{"n":1}}]}`, 200)
	r.want("/subjects", "", "GET", 200, `["a-key","a-value"]`)
	key, value := r.register("a-key", `{"schema":"\"string\""}`), r.register("a-value", `{"schema":`+proxySchema("int")+`}`)
	if !strings.Contains(answer, fmt.Sprintf(`"key_schema_id":%d,"value_schema_id":%d}`, key, value)) {
		t.Errorf("got %s; want the ids %d and %d", answer, key, value)
	}
	byID := fmt.Sprintf(`{"value_schema_id":%d,"records":[{"value":{"n":2}},{"value":null}]}`, value)
	r.want("/topics/a", "avro", byID, 200)
	r.want("/topics/b", "avro", byID, 422, "42207", "not a version of subject")
	r.want("/topics/a", "protobuf", byID, 422, "42207", "is for AVRO")
	r.want("/topics/a", "avro", `{"value_schema":`+proxySchema("string")+`,"records":[{"value":{"n":"x"}}]}`, 422, "42207", "incompatible")
	r.want("/topics/a", "avro", strings.Replace(byID, "null", `{"n":"x"}`, 1), 400, "record 1: the value", "/n")
	r.want("/topics/c", "avro", `{"value_schema":"\"int\"","records":[{"value":1}]}`, 403, "40301")
	r.wantStored("a", "0 "+proxyFramed(key, "\x02k")+" "+proxyFramed(value, "\x02"), "0 null "+proxyFramed(value, "\x04"), "0 null null")
	r.who = auth.Anonymous
	r.want("/topics/d", "jsonschema", `{"value_schema":"{\"pattern\":\"(?!a)\"}","records":[{"value":"b"}]}`, 422, "42205")
	r.want("/subjects", "", "GET", 200, `["a-key","a-value"]`)
}

func TestProxyV2RefusalsStoreNothing(t *testing.T) {
	r := newProxyRig(t)
	const good = `{"records":[{"value":1}]}`
	padded := fmt.Sprintf("%q", `{"type":"record","name":"P","fields":[{"name":"p","type":"string","default":"`+strings.Repeat("x", 1<<20)+`"}]}`)
	for _, c := range []struct {
		path, format, body string
		status, code       int
		text               string
	}{
		{"a", "", good, 415, 415, "application/vnd.kafka.json.v2+json"},
		{"a", "json", ``, 422, 422, "empty"},
		{"a", "json", `{"records":[{"value":1}`, 400, 400, "not JSON"},
		{"a", "json", "{\"records\":[{\"value\":\"\xff\"}]}", 400, 400, "UTF-8"},
		{"a", "json", `[]`, 422, 422, "must be an object"},
		{"a", "json", `{"records":[ ]}`, 422, 422, "no array of records"},
		{"a", "json", `{"records":[{"value":1},{"id":1}]}`, 422, 422, "record 1: it has the unknown field"},
		{"a", "json", `{"records":[{"value":1,"value":2}]}`, 422, 422, "twice"},
		{"a", "json", `{"records":[{"value":1,"partition":-1}]}`, 422, 422, "at least 0"},
		{"a", "json", `{"records":[{"value":1},{"value":1,"partition":3}]}`, 404, 40402, "partition"},
		{"a/partitions/x", "json", good, 404, 40402, "partition"},
		{"a%20b", "json", good, 400, 400, "a b"},
		{"a", "binary", `{"records":[{"value":"hello!"}]}`, 400, 400, "not base64"},
		{"a", "binary", good, 400, 400, "string of base64"},
		{"a", "avro", `{"value_schema":"\"int\"","records":[{"key":1,"value":1}]}`, 422, 42201, "key_schema"},
		{"a", "avro", good, 422, 42202, "value_schema"},
		{"a", "avro", `{"value_schema":"{","records":[{"value":1}]}`, 422, 42205, "schema"},
		{"a", "avro", `{"value_schema":{"type":"int"},"records":[{"value":1}]}`, 422, 422, "must be a string"},
		{"a", "avro", `{"value_schema_id":7,"records":[{"value":1}]}`, 422, 42207, "not found"},
		{"a", "json", good + strings.Repeat(" ", bodyBytesMax), 413, 413, "limit"},
		{"a", "json", `{"records":[` + strings.Repeat(`{"partition":1},{},`, runsMax/2) + `{"partition":1}]}`, 413, 413, "change partition"},
		{"p", "avro", `{"value_schema":` + padded + `,"records":[` + strings.Repeat(`{"value":{}},`, 16) + `{}]}`, 413, 413, "once serialized"},
		{"strict", "binary", `{"records":[{"value":"b2s="},{"value":"YmFk","partition":1}]}`, 422, 422, "record 1: it is bad"},
	} {
		r.want("/topics/"+c.path, c.format, c.body, c.status, fmt.Sprintf(`{"error_code":%d,"message":`, c.code), c.text)
	}
	for _, topic := range []string{"a", "p", "strict"} {
		r.wantStored(topic)
	}
	r.door.Stop()
	r.want("/topics/a", "json", good, 503, "50003")
}

func TestProxyNamesItsCluster(t *testing.T) {
	r := newProxyRig(t)
	id := fmt.Sprintf(`"cluster_id":%q`, r.broker.ID())
	for _, path := range []string{"/v3/clusters", "/kafka/v3/clusters"} {
		r.want(path, "", "GET", 200, `"data":[{`+id, "KafkaClusterList")
		r.want(path+"/"+r.broker.ID(), "", "GET", 200, id, `"self":"http://example.com`+path+"/"+r.broker.ID())
		r.want(path+"/other", "", "GET", 404, `"error_code":404,`)
		r.want(path+"/other/topics/a/records", "", "{}", 200, id)
	}
}

// FuzzProxyStoresWhatItAcknowledges counts the offsets in the answers of both versions.
func FuzzProxyStoresWhatItAcknowledges(f *testing.F) {
	f.Add(`{"records":[{"key":"YQ==","value":"Yg","partition":1}]}`)
	f.Add(`{"value":{"type":"JSON","data":1},"headers":[{"name":"a"}],"timestamp":"2026-01-01T00:00:00Z"}{"partition_id":9}{"key":{"type":"STRING","data":"a"}} {`)
	r := newProxyRig(f)
	f.Fuzz(func(t *testing.T, body string) {
		before := r.log.Extent("a").End
		_, v2 := r.send("/topics/a", "binary", body)
		_, v3 := r.send(proxyRecordsPath("a"), "", body)
		if got, want := r.log.Extent("a").End-before, strings.Count(v2+v3, `,"offset":`); got != int64(want) {
			t.Errorf("%d records were stored after %s%s", got, v2, v3)
		}
	})
}
