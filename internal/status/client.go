package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

const (
	requestTimeout = 30 * time.Second
	maxAnswerBytes = 64 << 20

	checkServer = "check that --server is the HTTP port of a Lakeward server"
)

// Tables asks the node at a URL, which has no trailing slash, for its tables.
func Tables(ctx context.Context, server string) ([]Table, error) {
	data, err := call(ctx, http.MethodGet, server+tablesPath, http.StatusOK)
	if err != nil {
		return nil, err
	}
	var body tablesBody
	if err := json.Unmarshal(data, &body); err != nil || body.Tables == nil {
		return nil, errors.New("the server did not answer with a list of tables; " + checkServer)
	}
	return body.Tables, nil
}

// Pause stops a table's commits. When it returns nil, none is under way.
func Pause(ctx context.Context, server, table string) error {
	_, err := call(ctx, http.MethodPost, server+tablesPath+"/"+url.PathEscape(table)+"/pause", http.StatusNoContent)
	return err
}

// Resume restarts the commits of a paused or parked table.
func Resume(ctx context.Context, server, table string) error {
	_, err := call(ctx, http.MethodPost, server+tablesPath+"/"+url.PathEscape(table)+"/resume", http.StatusNoContent)
	return err
}

func call(ctx context.Context, method, address string, success int) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	name := request.URL.Redacted()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		return nil, fmt.Errorf("no answer from %s: %w; start 'lakeward serve', or name its HTTP port with --server", name, err)
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return nil, fmt.Errorf("reading the answer from %s: %w; try again", name, err)
	}
	if response.StatusCode == success {
		return data, nil
	}
	var body errorBody
	if json.Unmarshal(data, &body) == nil && body.Error != "" {
		return nil, errors.New(body.Error)
	}
	return nil, fmt.Errorf("%s answered %s; %s", name, response.Status, checkServer)
}
