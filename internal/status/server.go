package status

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"lakeward/internal/auth"
	"lakeward/internal/repair"
	"lakeward/internal/warn"
)

const (
	healthPath  = "/healthz"
	readyPath   = "/readyz"
	metricsPath = "/metrics"
	tablesPath  = "/v1/tables"
)

// LoadPath is where a node tells its load. It is open whenever the metrics are.
const LoadPath = "/v1/load"

// IsProbe reports whether a request asks if the node is healthy or ready, which is answered at once.
func IsProbe(r *http.Request) bool { return reads(r, healthPath, readyPath) }

// IsScrape reports whether a request asks for the node's metrics or its load.
func IsScrape(r *http.Request) bool { return reads(r, metricsPath, LoadPath) }

func reads(r *http.Request, paths ...string) bool {
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && slices.Contains(paths, r.URL.Path)
}

// Table is one table as the nodes that write it see it.
type Table struct {
	Name     string `json:"name"`
	Location string `json:"location"`
	// State is "ok", "retrying", "parked" or "paused"; Reason explains all but the first.
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
	// Version is -1 until the table has a commit.
	Version        int64 `json:"version"`
	PendingRecords int64 `json:"pending_records"`
	PendingBytes   int64 `json:"pending_bytes"`
	// PendingAgeSeconds is how long the oldest uncommitted record has waited.
	PendingAgeSeconds float64   `json:"pending_age_seconds,omitzero"`
	LastCommit        time.Time `json:"last_commit,omitzero"`
	// Watermark is zero unless the topic has an event time. WatermarkHeldBy is the slowest
	// active stream, and WatermarkNotice why rows do not move the watermark.
	Watermark       time.Time `json:"watermark,omitzero"`
	WatermarkHeldBy string    `json:"watermark_held_by,omitempty"`
	WatermarkNotice string    `json:"watermark_notice,omitempty"`
	// RejectedRecords counts since the server started. RejectedReason is a recent one's.
	RejectedRecords int64  `json:"rejected_records,omitempty"`
	RejectedReason  string `json:"rejected_reason,omitempty"`
	// Rescuing are the columns whose values are being rescued.
	Rescuing []repair.Notice `json:"rescuing,omitempty"`
	// CatalogEntry is the table's name in the catalog, and CatalogTrouble why that entry is missing or wrong.
	CatalogEntry   string `json:"catalog_entry,omitempty"`
	CatalogTrouble string `json:"catalog_trouble,omitempty"`
	// SilentLanes are those of a pool that did not answer, and are left out of all the above.
	SilentLanes []int `json:"silent_lanes,omitempty"`
}

type tablesBody struct {
	Tables []Table `json:"tables"`
}

type errorBody struct {
	Error string `json:"error"`
}

// ErrUnknownTable is what a Source returns for a table that it does not write.
var ErrUnknownTable = errors.New("the server writes no such table; 'lakeward tables' lists them")

// Source is what the routes report and act on. Its functions are called concurrently.
type Source struct {
	// Healthy and Ready return nil, or the reason why not.
	Healthy, Ready func() error
	Tables         func() []Table
	Pause, Resume  func(ctx context.Context, table string) error
	Metrics        prometheus.Gatherer
	// Routes, if set, adds other packages' routes. They check rights with auth.FromContext.
	Routes func(*http.ServeMux)
	// Page, if set, serves the status page.
	Page   Page
	Access Access
}

// NewServer returns a server for the routes, on which no client can hold a
// connection for ever.
func NewServer(source Source, logger *slog.Logger) *http.Server {
	warnings := &warn.Limiter{Logger: logger}
	errorLog := log.New(serverLog{warnings}, "", 0)
	mux := http.NewServeMux()
	mux.Handle("GET "+healthPath, probe(source.Healthy))
	mux.Handle("GET "+readyPath, probe(source.Ready))
	metrics := promhttp.HandlerFor(source.Metrics, promhttp.HandlerOpts{
		ErrorLog: errorLog,
		// One failing collector must not hide the others.
		ErrorHandling:       promhttp.ContinueOnError,
		MaxRequestsInFlight: 8,
	})
	mux.HandleFunc("GET "+metricsPath, func(w http.ResponseWriter, r *http.Request) {
		// The metrics name every topic.
		if allowed(w, auth.FromContext(r.Context()).CheckAll(auth.Read)) {
			metrics.ServeHTTP(w, r)
		}
	})
	mux.HandleFunc("GET "+tablesPath, func(w http.ResponseWriter, r *http.Request) {
		principal, readable := auth.FromContext(r.Context()), []Table{}
		for _, table := range source.Tables() {
			if principal.Check(auth.Read, table.Name) == nil {
				readable = append(readable, table)
			}
		}
		answer(w, http.StatusOK, tablesBody{readable})
	})
	mux.Handle("POST "+tablesPath+"/{table}/pause", action(source.Ready, source.Pause))
	mux.Handle("POST "+tablesPath+"/{table}/resume", action(source.Ready, source.Resume))
	if source.Page.Nodes != nil {
		mountPage(mux, source)
	}
	if source.Routes != nil {
		source.Routes(mux)
	}
	return &http.Server{
		Handler:           &gate{Access: source.Access, routes: mux, warnings: warnings},
		ErrorLog:          errorLog,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
}

func answer(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	if code == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(code)
	// A failed write means that the client left.
	_ = json.NewEncoder(w).Encode(body)
}

// allowed answers a failed check of rights.
func allowed(w http.ResponseWriter, err error) bool {
	if err != nil {
		answer(w, http.StatusForbidden, errorBody{err.Error()})
	}
	return err == nil
}

func action(ready func() error, do func(ctx context.Context, table string) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !allowed(w, auth.FromContext(r.Context()).Check(auth.Admin, r.PathValue("table"))) {
			return
		}
		if err := ready(); err != nil {
			answer(w, http.StatusServiceUnavailable, errorBody{"the server is not ready: " + err.Error()})
			return
		}
		switch err := do(r.Context(), r.PathValue("table")); {
		case err == nil:
			w.WriteHeader(http.StatusNoContent)
		case errors.Is(err, ErrUnknownTable):
			answer(w, http.StatusNotFound, errorBody{err.Error()})
		default:
			answer(w, http.StatusInternalServerError, errorBody{err.Error()})
		}
	}
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			w.Header().Set("Retry-After", "1")
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	}
}
