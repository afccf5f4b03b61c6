package importer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	// clientName is the client id at the source, and _meta.client in the tables.
	clientName     = "lakeward-import"
	requestTimeout = 2 * time.Minute
	answerBytesMax = 64 << 20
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
	var data []byte
	response, err := s.Client.Do(request)
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		data, err = io.ReadAll(io.LimitReader(response.Body, answerBytesMax))
	}
	if err != nil {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		return passing{error: fmt.Errorf("no answer from the server at %s: %w; start 'lakeward serve', or name its HTTP port with --server", request.URL.Host, err)}
	}
	if response.StatusCode == http.StatusOK && json.Unmarshal(data, answer) == nil {
		return nil
	}
	var refusal struct {
		Error string `json:"error"`
	}
	ours := json.Unmarshal(data, &refusal) == nil && refusal.Error != ""
	if ours {
		err = fmt.Errorf("the server, for table %q: %s", table, refusal.Error)
	} else {
		err = fmt.Errorf("%s answered %s; check that --server is the HTTP port of a Lakeward server of this version", request.URL.Host, response.Status)
	}
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized:
		return fmt.Errorf("%w; give the server's credentials with --server-user, --server-token-file or --server-cert", err)
	case code == http.StatusConflict && ours:
		return errMoved
	case code == http.StatusRequestEntityTooLarge && ours:
		return fmt.Errorf("%w (%s)", errTooLarge, refusal.Error)
	case code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout:
		return passing{err, ours}
	}
	return err
}
