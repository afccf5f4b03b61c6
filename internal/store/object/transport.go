package object

import "net/http"

// connectionsMax is enough for all jobs of a lake's tables. More requests wait their turn.
const connectionsMax = 64

func tune(t *http.Transport) {
	t.MaxConnsPerHost, t.MaxIdleConnsPerHost = connectionsMax, connectionsMax
	// Objects are read as they are stored.
	t.DisableCompression = true
	// Over HTTP/2 all requests share a connection, and a retry would go down the one that hangs.
	t.Protocols = new(http.Protocols)
	t.Protocols.SetHTTP1(true)
	if t.TLSClientConfig != nil {
		t.TLSClientConfig.NextProtos = nil
	}
}

// NewClient returns a client for a bucket. It follows no redirect, which could
// turn a put into a get that succeeds.
func NewClient() *http.Client {
	return NewClientOf(http.DefaultTransport.(*http.Transport).Clone())
}

// NewClientOf is NewClient for a transport that an SDK has set up, which it takes over.
func NewClientOf(transport *http.Transport) *http.Client {
	tune(transport)
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}
