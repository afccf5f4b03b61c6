package status

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const tablesPath = "/v1/tables"

// Table is one table as the node that writes it sees it.
type Table struct {
	Name     string `json:"name"`
	Location string `json:"location"`
	// State is "ok", "retrying", "parked" or "paused"; Reason explains all but the first.
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
	// Version is -1 until the table has a commit.
	Version        int64     `json:"version"`
	PendingRecords int64     `json:"pending_records"`
	PendingBytes   int64     `json:"pending_bytes"`
	LastCommit     time.Time `json:"last_commit,omitzero"`
}

type tablesBody struct {
	Tables []Table `json:"tables"`
}

// Source is what the routes report. Its functions are called concurrently.
type Source struct {
	// Healthy and Ready return nil, or the reason why not.
	Healthy, Ready func() error
	Tables         func() []Table
	Metrics        prometheus.Gatherer
}

// NewServer returns a server for the routes, on which no client can hold a
// connection for ever.
func NewServer(source Source, logger *slog.Logger) *http.Server {
	errorLog := slog.NewLogLogger(logger.Handler(), slog.LevelWarn)
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(source.Healthy))
	mux.Handle("GET /readyz", probe(source.Ready))
	mux.Handle("GET /metrics", promhttp.HandlerFor(source.Metrics, promhttp.HandlerOpts{
		ErrorLog: errorLog,
		// One failing collector must not hide the others.
		ErrorHandling:       promhttp.ContinueOnError,
		MaxRequestsInFlight: 8,
	}))
	mux.HandleFunc("GET "+tablesPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		// Copying makes an empty list [] rather than null. A failed write means that the client left.
		_ = json.NewEncoder(w).Encode(tablesBody{append([]Table{}, source.Tables()...)})
	})
	return &http.Server{
		Handler:           mux,
		ErrorLog:          errorLog,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	}
}
