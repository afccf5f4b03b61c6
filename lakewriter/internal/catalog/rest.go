package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// object is a JSON object whose members go back to the server as they came.
type object map[string]json.RawMessage

// member returns the zero value for one that is missing or of another type.
func member[T any](o object, key string) (value T) {
	_ = json.Unmarshal(o[key], &value)
	return value
}

func (o object) text(key string) string { return member[string](o, key) }

func (o object) set(key string, value any) {
	o[key], _ = json.Marshal(value) // only strings, numbers and what was parsed, which always marshal
}

// only returns the members that have one of the keys.
func (o object) only(keys ...string) object {
	kept := object{}
	for _, key := range keys {
		if o[key] != nil {
			kept[key] = o[key]
		}
	}
	return kept
}

// exchange sends a request whose context has the time-out. For an answer that is no
// success, refused returns the API's error, or nil if the body is not one of those.
func exchange(client *http.Client, request *http.Request, refused func(status int, body object) *refusal) (object, error) {
	response, err := client.Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return nil, wrapped.Err
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(response.Body, answerBytesMax+1))
	if err != nil {
		return nil, err
	}
	var body object
	switch status := response.StatusCode; {
	case len(data) > answerBytesMax:
		return nil, fmt.Errorf("the answer has more than %d bytes", answerBytesMax)
	case status == http.StatusOK:
		_ = json.Unmarshal(data, &body) // Not all have a body. Whoever needs one checks it.
		return body, nil
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		// The body is left out, as some servers repeat the credentials in it.
		return nil, fmt.Errorf("the answer is %d %s; check the credentials and their rights", status, http.StatusText(status))
	case json.Unmarshal(data, &body) == nil:
		if r := refused(status, body); r != nil {
			return nil, r
		}
	}
	return nil, fmt.Errorf("the answer is %d %s, and not what a catalog sends; check the URL", response.StatusCode, http.StatusText(response.StatusCode))
}

var errNoTable = errors.New("the answer describes no table; check the catalog's URL")
