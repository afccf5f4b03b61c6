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
	requestTimeout = 10 * time.Second
	maxAnswerBytes = 64 << 20
)

// Tables asks the node at a URL, which has no trailing slash, for its tables.
func Tables(ctx context.Context, server string) ([]Table, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server+tablesPath, nil)
	if err != nil {
		return nil, err
	}
	name := request.URL.Redacted()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		return nil, fmt.Errorf("no answer from %s: %w", name, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", name, response.Status)
	}
	var body tablesBody
	if err := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&body); err != nil || body.Tables == nil {
		return nil, fmt.Errorf("%s did not answer with a list of tables", name)
	}
	return body.Tables, nil
}
