package gcs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"lakeward/internal/store/object"
)

const (
	googleEndpoint = "https://storage.googleapis.com"
	scope          = "https://www.googleapis.com/auth/cloud-platform"
	// tokenTimeout stands in for a request's context, which a token source does not take.
	tokenTimeout    = 10 * time.Second
	refusalBytesMax = 64 << 10
)

// Connect finds the endpoint and credentials for a bucket.
func Connect(ctx context.Context, name string) (object.Bucket, error) {
	emulator := strings.TrimSpace(os.Getenv("STORAGE_EMULATOR_HOST"))
	if emulator == "" {
		return connectSigned(ctx, googleEndpoint, name)
	}
	if !strings.Contains(emulator, "://") {
		emulator = "http://" + emulator
	}
	u, err := url.Parse(emulator)
	if err != nil || u.Host == "" {
		return nil, errors.New("STORAGE_EMULATOR_HOST is not an address; write it like 127.0.0.1:4443")
	}
	return &bucket{client: object.NewClient(), endpoint: u.Scheme + "://" + u.Host, name: name}, nil
}

func connectSigned(ctx context.Context, endpoint, name string) (object.Bucket, error) {
	// The credentials keep this context for every later refresh.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{Timeout: tokenTimeout})
	credentials, err := google.FindDefaultCredentials(ctx, scope)
	if err != nil {
		return nil, fmt.Errorf("found no Google credentials: %w; set GOOGLE_APPLICATION_CREDENTIALS, or give this machine a service account", err)
	}
	return &bucket{client: object.NewClient(), tokens: credentials.TokenSource, endpoint: endpoint, name: name}, nil
}

// call makes one request. The caller closes the body of a response that it gets.
func (b *bucket) call(ctx context.Context, method, address string, header http.Header, body *io.SectionReader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	if header != nil {
		request.Header = header
	}
	if body != nil && body.Size() > 0 {
		request.Body, request.ContentLength = io.NopCloser(body), body.Size()
	}
	if b.tokens != nil {
		token, err := b.tokens.Token()
		if err != nil {
			return nil, fmt.Errorf("getting a token for Google's credentials: %w", err)
		}
		token.SetAuthHeader(request)
	}
	response, err := b.client.Do(request)
	if err != nil || response.StatusCode < http.StatusMultipleChoices || (method == http.MethodPut && response.StatusCode == statusResumeIncomplete) {
		return response, err
	}
	defer discard(response)
	text, err := io.ReadAll(io.LimitReader(response.Body, refusalBytesMax))
	if err != nil {
		return nil, err
	}
	// A download is refused in plain text.
	var answer struct{ Error struct{ Message string } }
	if json.Unmarshal(text, &answer) == nil {
		text = []byte(answer.Error.Message)
	}
	return nil, &object.Refusal{Status: response.StatusCode, Code: http.StatusText(response.StatusCode), Message: string(text)}
}

// discard reads a short body to its end, which keeps the connection for the next request.
func discard(response *http.Response) {
	_, _ = io.CopyN(io.Discard, response.Body, refusalBytesMax)
	_ = response.Body.Close()
}
