package cloudtest

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// Fault answers a request in the server's place, with or without its help.
type Fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// Proxy stands before a server, and passes requests on until it is given a fault.
type Proxy struct {
	Server
	fault atomic.Pointer[Fault]
}

// Proxy starts one.
func (s *Server) Proxy(tb testing.TB) *Proxy {
	p, target := &Proxy{Server: *s}, strings.TrimPrefix(s.URL, "http://")
	transport := &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 64}
	forward := &httputil.ReverseProxy{
		// The Host header stays, as it is signed.
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", target },
		Transport: transport, ErrorLog: log.New(io.Discard, "", 0),
	}
	p.Set(nil)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*p.fault.Load())(w, r, forward) }))
	tb.Cleanup(func() { front.CloseClientConnections(); front.Close(); transport.CloseIdleConnections() })
	p.URL = front.URL
	return p
}

// Set applies a fault to all further requests. Nil ends it.
func (p *Proxy) Set(fault Fault) {
	if fault == nil {
		fault = func(w http.ResponseWriter, r *http.Request, server http.Handler) { server.ServeHTTP(w, r) }
	}
	p.fault.Store(&fault)
}

// Down closes each connection without an answer.
func Down(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

// Hang answers nothing for as long as the client waits.
func Hang(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// LoseAnswer lets a request take effect, and then closes its connection.
func LoseAnswer(_ http.ResponseWriter, r *http.Request, server http.Handler) {
	server.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// Conditional tells a put-if-absent, in any cloud's protocol.
func Conditional(r *http.Request) bool {
	return r.Header.Get("If-None-Match") == "*" || r.URL.Query().Has("ifGenerationMatch")
}

// StripCondition makes a store that ignores put-if-absent, of MinIO or fake-gcs-server.
func StripCondition(w http.ResponseWriter, r *http.Request, server http.Handler) {
	r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "&ifGenerationMatch=0", "", 1)
	r.Header.Del("If-None-Match")
	server.ServeHTTP(w, signAgain(r))
}

// ShortenPages makes listings of two keys a page.
func ShortenPages(w http.ResponseWriter, r *http.Request, server http.Handler) {
	r.URL.RawQuery += "&max-keys=2&maxResults=2&maxresults=2"
	server.ServeHTTP(w, signAgain(r))
}

// signAgain lets a changed request pass MinIO's check.
func signAgain(r *http.Request) *http.Request {
	if strings.HasPrefix(r.Header.Get("Authorization"), "AWS4") {
		credentials := aws.Credentials{AccessKeyID: Account, SecretAccessKey: Secret}
		if err := signer.NewSigner().SignHTTP(r.Context(), credentials, r, r.Header.Get("X-Amz-Content-Sha256"), "s3", Region, time.Now(),
			func(o *signer.SignerOptions) { o.DisableURIPathEscaping = true }); err != nil {
			panic(err)
		}
	}
	return r
}
