package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"lakeward/internal/registry"
)

const (
	requestTimeout = 10 * time.Second
	// answerBytesMax leaves room for the escapes of the largest schema.
	answerBytesMax = 4 * registry.TextBytesMax
	// requestInterval allows 100 requests a second.
	requestInterval = 10 * time.Millisecond
)

var errCredentials = errors.New("check the credentials and their rights")

// Client calls a registry's API. It is safe for concurrent use.
type Client struct {
	// URL has no trailing slash and no credentials.
	URL  string
	HTTP *http.Client

	mu   sync.Mutex
	next time.Time // when another request may start
}

// escape also hides the dots of a name that would otherwise be a relative path.
func escape(subject string) string {
	if strings.Trim(subject, ".") == "" {
		return strings.ReplaceAll(subject, ".", "%2E")
	}
	return url.PathEscape(subject)
}

func versionPath(subject string, version int32) string {
	return fmt.Sprintf("/subjects/%s/versions/%d", escape(subject), version)
}

func (c *Client) pace(ctx context.Context) error {
	c.mu.Lock()
	wait := max(time.Until(c.next), 0)
	c.next = time.Now().Add(wait + requestInterval)
	c.mu.Unlock()
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Client) get(ctx context.Context, path string, into any) error {
	return c.call(ctx, http.MethodGet, path, nil, into)
}

// call fails with a *registry.Error inside if the registry itself has refused.
func (c *Client) call(ctx context.Context, method, path string, body, into any) error {
	if err := c.pace(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := c.exchange(ctx, method, path, body, into); err != nil {
		return fmt.Errorf("%s %s%.1100s: %w", method, c.URL, path, err)
	}
	return nil
}

func (c *Client) exchange(ctx context.Context, method, path string, body, into any) (err error) {
	var data []byte
	if body != nil {
		if data, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header.Set("Accept", registry.ContentType+", application/json")
	// Without it Confluent's registry leaves out GUIDs.
	request.Header.Set("Confluent-Accept-Unknown-Properties", "true")
	if body != nil {
		request.Header.Set("Content-Type", registry.ContentType)
	}
	response, err := c.HTTP.Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	} else if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if data, err = io.ReadAll(io.LimitReader(response.Body, answerBytesMax+1)); err != nil {
		return err
	}
	var refusal registry.Error
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		// The body is left out, as some servers repeat the credentials in it.
		return fmt.Errorf("the answer is %d %s; %w", status, http.StatusText(status), errCredentials)
	case len(data) > answerBytesMax:
		return fmt.Errorf("the answer has more than %d bytes", answerBytesMax)
	case status == http.StatusOK && (into == nil || json.Unmarshal(data, into) == nil):
		return nil
	case json.Unmarshal(data, &refusal) == nil && refusal.Status() == status:
		refusal.Message = fmt.Sprintf("the answer is error %d, %.500q", refusal.Code, refusal.Message)
		return &refusal
	}
	return fmt.Errorf("the answer is %d %s, and not what a schema registry sends; check the URL", response.StatusCode, http.StatusText(response.StatusCode))
}

// schema gets one, and does not take an empty object for it.
func (c *Client) schema(ctx context.Context, path string) (s registry.Schema, err error) {
	if err = c.get(ctx, path, &s); err == nil && s.Text == "" {
		err = fmt.Errorf("GET %s%.1100s: the answer holds no schema; check the URL", c.URL, path)
	}
	return s, err
}
