package catalog

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"lakeward/internal/auth/authtest"
	"lakeward/internal/config"
)

func answerOf(method string, kind byte, result fields) []byte {
	data := encodeCall(method, result)
	data[3] = kind
	return data
}

var foundTable = fields{
	tableName: text("orders"), tableType: text(externalType), tableParameters: textMap(hiveParameters("orders")),
	tableStorage: fields{storageLocation: text("s3a://b/t")}.value(),
}.value()

// serveThrift answers one call on each connection, and leaves closing that to the client.
func serveThrift(t *testing.T, secured *tls.Config, answer func(method string) []byte) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	if secured != nil {
		listener = tls.NewListener(listener, secured)
	}
	var serving sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); serving.Wait() })
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			s := scanner{more: conn}
			s.take(4)
			_, _ = conn.Write(answer(s.value(thriftString, 0).text()))
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	})
	return listener.Addr().String()
}

func TestAnOldMetastoreBehindTLS(t *testing.T) {
	authority := authtest.NewAuthority(t)
	secured, own := authority.Client(authority.Issue("server", time.Hour)), authority.Issue("me", time.Hour)
	secured.ClientAuth, secured.ClientCAs = tls.RequireAndVerifyClientCert, secured.RootCAs
	address := serveThrift(t, secured, func(method string) []byte {
		if method != "get_table" {
			return answerOf(method, thriftFailure, fields{1: text("Invalid method name"), 2: number(unknownMethod)})
		}
		return answerOf(method, thriftReply, fields{0: foundTable})
	})
	c := config.Catalogs{Kind: config.Hive, Addresses: []string{address}, TLS: true}
	c.Credentials = config.Credentials{CAFile: authority.File, CertificateFile: own.File, KeyFile: own.KeyFile}
	if location, err := connect(t, c).Find(t.Context(), orders); location != "s3://b/t" {
		t.Errorf("got %q, %v", location, err)
	}
	c.Credentials.CAFile = authtest.NewAuthority(t).File
	_, err := connect(t, c).Find(t.Context(), orders)
	wantError(t, err, "certificate")
}

func TestTheNextMetastoreTakesOverFromOneThatHangs(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	hanging := serveThrift(t, nil, func(string) []byte { giveUp(); return nil })
	working := serveThrift(t, nil, func(method string) []byte {
		return answerOf(method, thriftReply, fields{0: fields{1: foundTable}.value()})
	})
	client := connect(t, config.Catalogs{Kind: config.Hive, Addresses: []string{hanging, working}})
	_, err := client.Find(ctx, orders)
	wantError(t, err, hanging)
	_, err = client.Find(t.Context(), orders)
	must(t, err)
}

func TestAnswersThatAreRefused(t *testing.T) {
	start := bytes.TrimSuffix(answerOf("m", thriftReply, nil), []byte{thriftStop})
	for want, data := range map[error][][]byte{
		errNotThrift: {
			[]byte("HTTP/1.1 400 Bad Request\r\n"),
			answerOf("other", thriftReply, nil),
			slices.Concat(start, []byte{thriftString, 0, 0, 0xff, 0xff, 0xff, 0xff}),
			slices.Concat(start, bytes.Repeat([]byte{thriftStruct, 0, 0}, 100)),
			slices.Concat(start, []byte{99, 0, 0}),
		},
		errTooLarge: {
			slices.Concat(start, []byte{thriftString, 0, 0, 0x7f, 0xff, 0xff, 0xff}),
			slices.Concat(start, []byte{thriftList, 0, 0, thriftStruct, 0x7f, 0xff, 0xff, 0xff}),
			answerOf("m", thriftReply, fields{0: text(strings.Repeat("x", answerBytesMax/2)), 1: text(strings.Repeat("x", answerBytesMax/2))}),
		},
	} {
		for i, answer := range data {
			if _, err := readAnswer(bytes.NewReader(answer), "m"); !errors.Is(err, want) {
				t.Errorf("answer %d: got %v, want %v", i, err, want)
			}
		}
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add(answerOf("m", thriftReply, fields{0: foundTable, 1: list(thriftStruct, foundTable)}))
	var visit func(t *testing.T, v value)
	visit = func(t *testing.T, v value) {
		_, _, _ = v.text(), v.number(), v.textMap()
		own := v.fields()
		if !maps.EqualFunc(own, own.value().fields(), func(a, b value) bool { return a.kind == b.kind && bytes.Equal(a.data, b.data) }) {
			t.Errorf("%x does not go back as it came", v.data)
		}
		for _, inner := range slices.AppendSeq(v.items(), maps.Values(own)) {
			visit(t, inner)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if answer, err := readAnswer(bytes.NewReader(data), "m"); err == nil {
			visit(t, answer.value())
		}
	})
}
