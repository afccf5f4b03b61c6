package status

import (
	"bytes"
	"context"
	"crypto/tls"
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
		return nil, errors.New("the server did not answer with a list of tables; " + checkServer)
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
	response, err := c.send(ctx, method, route, nil, success)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	return readAnswer(response)
}

func readAnswer(response *http.Response) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return nil, fmt.Errorf("reading the answer from %s: %w; try again", response.Request.URL.Redacted(), err)
	}
	return data, nil
}

// send returns a response only if it has the status of success. The caller closes its body.
func (c Client) send(ctx context.Context, method, route string, content io.Reader, success int) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.Server+route, content)
	if err != nil {
		return nil, err
	}
	name := request.URL.Redacted()
	response, err := c.HTTP.Do(request)
	if err != nil {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			return nil, fmt.Errorf("%s: %w; name its authority with --server-ca, and call it by a name in its certificate", name, err)
		}
		return nil, fmt.Errorf("no answer from %s: %w; start 'lakeward serve', or name its HTTP port with --server", name, err)
	}
	if response.StatusCode == success {
		return response, nil
	}
	defer func() { _ = response.Body.Close() }()
	data, err := readAnswer(response)
	if err != nil {
		return nil, err
	}
	var body errorBody
	if json.Unmarshal(data, &body) == nil && body.Error != "" {
		if response.StatusCode == http.StatusUnauthorized {
			body.Error += "; see --server-user, --server-token-file and --server-cert"
		}
		return nil, errors.New(body.Error)
	}
	if bytes.Contains(data, []byte("HTTP request to an HTTPS server")) {
		return nil, fmt.Errorf("%s has TLS; start --server with https://", request.URL.Host)
	}
	return nil, fmt.Errorf("%s answered %s; %s", name, response.Status, checkServer)
}
