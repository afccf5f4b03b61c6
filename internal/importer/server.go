package importer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"lakeward/internal/caller"
)

const (
	// clientName is the client id at the source, and _meta.client in the tables.
	clientName     = "lakeward-import"
	requestTimeout = 2 * time.Minute
)

var (
	errMoved    = errors.New("the cursor has moved")
	errTooLarge = errors.New("beyond the server's limits")
)

// Server is a running Lakeward.
type Server struct {
	Client *http.Client
	// URL has no trailing slash.
	URL string
}

// cursor is the server's durable state of one source partition.
type cursor struct {
	Source    string `json:"source"`
	Origin    string `json:"origin"`
	Start     int64  `json:"start"`
	Position  int64  `json:"position,omitempty"`
	Mark      string `json:"mark,omitempty"`
	Records   int64  `json:"records,omitempty"`
	EndOffset int64  `json:"end_offset,omitempty"`
}

type tableState struct {
	Cursors []cursor `json:"cursors"`
	Table   struct {
		State           string `json:"state"`
		Reason          string `json:"reason"`
		CommittedOffset int64  `json:"committed_offset"`
	} `json:"table"`
}

func (s Server) state(ctx context.Context, table string) (state tableState, err error) {
	err = s.call(ctx, http.MethodGet, table, "cursors", nil, &state)
	return state, err
}

func (s Server) open(ctx context.Context, table string, partitions int, cursors []cursor) (state tableState, err error) {
	body, _ := json.Marshal(map[string]any{"partitions": partitions, "cursors": cursors}) // strings and integers always marshal
	err = s.call(ctx, http.MethodPost, table, "cursors", body, &state)
	return state, err
}

// store moves a partition's cursor, with the batch if there is one.
func (s Server) store(ctx context.Context, p *partition, to int64, mark string, batch []byte) error {
	query := url.Values{
		"partition": {strconv.Itoa(int(p.number))}, "source": {p.Source}, "mark": {mark},
		"from": {strconv.FormatInt(p.Position, 10)}, "to": {strconv.FormatInt(to, 10)},
	}
	return s.call(ctx, http.MethodPost, p.topic.table, "batches?"+query.Encode(), batch, new(struct{}))
}

// Forget makes the server forget how far a topic was imported into a table, from
// any cluster. It returns the number of partitions.
func (s Server) Forget(ctx context.Context, topic, table string) (int, error) {
	var answer struct {
		Forgotten int `json:"forgotten"`
	}
	err := s.call(ctx, http.MethodDelete, table, "cursors?prefix="+url.QueryEscape(sourcePrefix(topic)), nil, &answer)
	return answer.Forgotten, err
}

func (s Server) call(ctx context.Context, method, table, route string, body []byte, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, s.URL+"/v1/topics/"+url.PathEscape(table)+"/"+route, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", clientName)
	data, failed := caller.Call(s.Client, request, http.StatusOK)
	if failed == nil {
		if json.Unmarshal(data, answer) == nil {
			return nil
		}
		failed = caller.Foreign(request, http.StatusOK)
	}
	if err = failed; failed.Ours {
		err = fmt.Errorf("the server, for table %q: %w", table, failed)
	}
	switch {
	case failed.Status == http.StatusConflict && failed.Ours:
		return errMoved
	case failed.Status == http.StatusRequestEntityTooLarge && failed.Ours:
		return fmt.Errorf("%w (%w)", errTooLarge, failed)
	case failed.Passing:
		return passing{err, failed.Ours}
	}
	return err
}
