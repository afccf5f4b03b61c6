package status

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"lakeward/internal/caller"
)

const requestTimeout = 30 * time.Second

// Client calls a node's routes.
type Client struct {
	// Server is a URL without a trailing slash.
	Server string
	HTTP   *http.Client
}

// Tables returns the tables that the client may read.
func (c Client) Tables(ctx context.Context) ([]Table, error) {
	data, err := c.call(ctx, http.MethodGet, tablesPath, http.StatusOK)
	if err != nil {
		return nil, err
	}
	var body tablesBody
	if err := json.Unmarshal(data, &body); err != nil || body.Tables == nil {
		return nil, errors.New("the server did not answer with a list of tables; " + caller.CheckServer)
	}
	return body.Tables, nil
}

// Pause stops a table's commits. When it returns nil, none is under way.
func (c Client) Pause(ctx context.Context, table string) error {
	_, err := c.call(ctx, http.MethodPost, tablesPath+"/"+url.PathEscape(table)+"/pause", http.StatusNoContent)
	return err
}

// Resume restarts the commits of a paused or parked table.
func (c Client) Resume(ctx context.Context, table string) error {
	_, err := c.call(ctx, http.MethodPost, tablesPath+"/"+url.PathEscape(table)+"/resume", http.StatusNoContent)
	return err
}

func (c Client) call(ctx context.Context, method, route string, success int) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.Server+route, nil)
	if err != nil {
		return nil, err
	}
	data, failed := caller.Call(c.HTTP, request, success)
	if failed != nil {
		return nil, failed
	}
	return data, nil
}
