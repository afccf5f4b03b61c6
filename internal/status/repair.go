package status

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"lakeward/internal/auth"
	"lakeward/internal/caller"
	"lakeward/internal/repair"
)

const (
	repairRequestBytesMax = 4 << 20
	progressInterval      = 200 * time.Millisecond
)

// repairLine is one line of the answer. The last has a report, and an error if the repair failed.
type repairLine struct {
	Progress *repair.Progress `json:"progress,omitempty"`
	Report   *repair.Report   `json:"report,omitempty"`
	Error    string           `json:"error,omitempty"`
}

// RepairFunc runs a repair until it is done or ctx ends.
type RepairFunc func(ctx context.Context, table string, request repair.Request, show func(repair.Progress)) (repair.Report, error)

// MountRepair adds the route of a repair, which lasts as long as its request.
func MountRepair(mux *http.ServeMux, ready func() error, run RepairFunc) {
	mux.HandleFunc("POST "+tablesPath+"/{table}/repair", func(w http.ResponseWriter, r *http.Request) {
		if !allowed(w, auth.FromContext(r.Context()).Check(auth.Admin, r.PathValue("table"))) {
			return
		}
		if err := ready(); err != nil {
			answer(w, http.StatusServiceUnavailable, errorBody{"the server is not ready: " + err.Error()})
			return
		}
		// Only once the body is read to its end does the server notice a client that leaves.
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, repairRequestBytesMax))
		var request repair.Request
		if decoder := json.NewDecoder(bytes.NewReader(body)); err == nil {
			decoder.DisallowUnknownFields() // A mistyped "dry_run" must not rewrite a table.
			err = decoder.Decode(&request)
		}
		if err != nil {
			answer(w, http.StatusBadRequest, errorBody{fmt.Sprintf("the body is not a repair request: %v; send a JSON object, which may be {}", err)})
			return
		}
		streamRepair(w, r, request, run)
	})
}

func streamRepair(w http.ResponseWriter, r *http.Request, request repair.Request, run RepairFunc) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	var latest atomic.Pointer[repair.Progress]
	latest.Store(&repair.Progress{Step: "waiting"})
	var report repair.Report
	done := make(chan error)
	go func() {
		var err error
		report, err = run(ctx, r.PathValue("table"), request, func(p repair.Progress) { latest.Store(&p) })
		done <- err
	}()

	control, began := http.NewResponseController(w), false
	send := func(line repairLine) {
		w.Header().Set("Content-Type", "application/x-ndjson")
		began = true
		if errors.Join(control.SetWriteDeadline(time.Now().Add(requestTimeout)), json.NewEncoder(w).Encode(line), control.Flush()) != nil {
			cancel()
		}
	}
	tick := time.NewTicker(progressInterval)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			send(repairLine{Progress: latest.Load()})
		case err := <-done:
			switch {
			case err == nil:
				send(repairLine{Report: &report})
			case !began && errors.Is(err, ErrUnknownTable):
				answer(w, http.StatusNotFound, errorBody{err.Error()})
			case !began && errors.Is(err, repair.ErrRefused):
				answer(w, http.StatusConflict, errorBody{err.Error()})
			default:
				send(repairLine{Report: &report, Error: err.Error()})
			}
			return
		}
	}
}

// Repair runs a repair, which stops if ctx ends. After an error the report, as far as
// it arrived, counts what was done before.
func (c Client) Repair(ctx context.Context, table string, request repair.Request, show func(repair.Progress)) (repair.Report, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return repair.Report{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(requestTimeout, cancel)
	defer silence.Stop()
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, c.Server+tablesPath+"/"+url.PathEscape(table)+"/repair", bytes.NewReader(body))
	if err != nil {
		return repair.Report{}, err
	}
	response, failed := caller.Open(c.HTTP, post, http.StatusOK)
	if failed != nil {
		return repair.Report{}, failed
	}
	defer func() { _ = response.Body.Close() }()
	for decoder := json.NewDecoder(response.Body); ; silence.Reset(requestTimeout) {
		var line repairLine
		switch err := decoder.Decode(&line); {
		case err != nil:
			return repair.Report{}, fmt.Errorf("the server's answer broke off: %w; the table is whole, so repeat the command", err)
		case line.Report != nil && line.Error != "":
			return *line.Report, errors.New(line.Error)
		case line.Report != nil:
			return *line.Report, nil
		case line.Progress == nil:
			return repair.Report{}, errors.New("the server did not answer with a repair's progress; " + caller.CheckServer)
		}
		show(*line.Progress)
	}
}
