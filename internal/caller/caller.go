package caller

import (
	"bytes"
	"crypto/tls"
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
	answerBytesMax = 64 << 20
	// CheckServer is the advice for an answer that is not Lakeward's.
	CheckServer = "check that --server is the HTTP port of a Lakeward server of this version"
)

// Failure is a request that did not get the answer that it was made for. Its text ends with the way out.
type Failure struct {
	error
	// Status is 0 if no whole answer came.
	Status int
	// Ours says that Lakeward refused the request, with this Code and Body.
	Ours bool
	Code string
	Body []byte
	// Passing says that the same request may yet succeed, after Wait.
	Passing bool
	Wait    time.Duration
}

func (f *Failure) Unwrap() error { return f.error }

// Open returns a response only if it has the status of success. The caller closes its body.
func Open(client *http.Client, request *http.Request, success int) (*http.Response, *Failure) {
	response, err := client.Do(request)
	if err != nil {
		return nil, Unanswered(request, err)
	}
	if response.StatusCode == success {
		return response, nil
	}
	body, failure := read(request, response)
	if failure != nil {
		return nil, failure
	}
	return nil, refused(request, response, body)
}

// Call returns the body of an answer that has the status of success.
func Call(client *http.Client, request *http.Request, success int) ([]byte, *Failure) {
	response, failure := Open(client, request, success) //nolint:bodyclose // read closes it
	if failure != nil {
		return nil, failure
	}
	return read(request, response)
}

func read(request *http.Request, response *http.Response) ([]byte, *Failure) {
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, answerBytesMax))
	if err != nil {
		return nil, Unanswered(request, err)
	}
	return body, nil
}

// Unanswered is the failure of a request's connection.
func Unanswered(request *http.Request, err error) *Failure {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	host := request.URL.Host
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &Failure{error: fmt.Errorf("%s: %w; name its authority with --server-ca, and call it by a name in its certificate", host, err)}
	}
	return &Failure{error: fmt.Errorf("no answer from %s: %w; start 'lakeward serve', or name its HTTP port with --server", host, err), Passing: true}
}

// Foreign is the failure of a request whose answer is not Lakeward's.
func Foreign(request *http.Request, status int) *Failure {
	return &Failure{error: fmt.Errorf("%s answered %d %s; %s", request.URL.Host, status, http.StatusText(status), CheckServer), Status: status}
}

func refused(request *http.Request, response *http.Response, body []byte) *Failure {
	status := response.StatusCode
	f := Foreign(request, status)
	f.Passing = status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16); err == nil {
		f.Wait = time.Duration(seconds) * time.Second
	}
	var refusal struct{ Error, Code string }
	if json.Unmarshal(body, &refusal) == nil && refusal.Error != "" {
		f.error, f.Ours, f.Code, f.Body = errors.New(refusal.Error), true, refusal.Code, body
	} else if bytes.Contains(body, []byte("HTTP request to an HTTPS server")) {
		f.error = fmt.Errorf("%s has TLS; start --server with https://", request.URL.Host)
	}
	if status == http.StatusUnauthorized {
		f.error = fmt.Errorf("%w; see --server-user, --server-token-file and --server-cert", f.error)
	}
	return f
}
