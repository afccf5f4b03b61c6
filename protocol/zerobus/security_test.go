package zerobus

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health/grpc_health_v1"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"lakeward/internal/auth"
	"lakeward/internal/auth/authtest"
)

func usersFile(t *testing.T) string {
	a := []string{"a"}
	return authtest.UsersFile(t, auth.User{Name: "ada", Write: a}, auth.User{Name: "bo", Write: a}, auth.User{Name: "root", Admin: a},
		auth.User{Name: "reader", Read: a}, auth.User{Name: "slow", Write: a, Rate: "1kB"}, auth.User{Name: "host", Login: auth.ByCertificate, Write: a})
}

func (c *client) as(name string) *client {
	return c.with("authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(name+":"+authtest.Password(name))))
}

func postForm(t *testing.T, guard *auth.Guard, principal *auth.Principal, method, form string) (code int, body map[string]any) {
	mux, recorder := http.NewServeMux(), httptest.NewRecorder()
	MountTokens(mux, guard)
	request := httptest.NewRequestWithContext(auth.NewContext(t.Context(), principal), method, tokenPath, strings.NewReader(form))
	request.Header.Set("Content-Type", tokenFormMediaType)
	mux.ServeHTTP(recorder, request)
	must(t, json.Unmarshal(recorder.Body.Bytes(), &body))
	return recorder.Code, body
}

func (c *client) withAdasToken(t *testing.T, guard *auth.Guard) *client {
	principal, err := guard.Password(t.Context(), "ada", authtest.Password("ada"))
	must(t, err)
	_, body := postForm(t, guard, principal, http.MethodPost, "grant_type=client_credentials")
	return c.with("authorization", "Bearer "+body["access_token"].(string))
}

func TestTheTokenRoute(t *testing.T) {
	t.Parallel()
	const good = "grant_type=client_credentials&scope=all-apis"
	guard := authtest.Open(t, auth.Options{UsersFile: usersFile(t)})
	for _, c := range []struct {
		guard        *auth.Guard
		method, form string
		code         int
		key          string
		want         any
	}{
		{nil, http.MethodPost, good, 200, "expires_in", 3600.0},
		{nil, http.MethodGet, "", 405, "error", "invalid_request"},
		{nil, http.MethodPost, "", 400, "error", "invalid_request"},
		{nil, http.MethodPost, good + strings.Repeat("x", tokenFormBytesMax), 400, "error", "invalid_request"},
		{nil, http.MethodPost, "grant_type=password", 400, "error", "unsupported_grant_type"},
		{guard, http.MethodPost, good, 400, "error", "unauthorized_client"},
	} {
		if code, body := postForm(t, c.guard, auth.Anonymous, c.method, c.form); code != c.code || body[c.key] != c.want {
			t.Errorf("%s %.50s: got %d %v", c.method, c.form, code, body)
		}
	}
}

func TestCredentialsAndRightsOverTLS(t *testing.T) {
	t.Parallel()
	authority := authtest.NewAuthority(t)
	own := authority.Issue("server", time.Hour)
	guard := authtest.Open(t, auth.Options{UsersFile: usersFile(t), CertificateFile: own.File, KeyFile: own.KeyFile, ClientCAFile: authority.File})
	n := start(t, &node{door: Options{Guard: guard, authenticationTimeout: patience}})
	dial := func(own ...authtest.Certificate) *client {
		// This client insists on ALPN.
		return n.dial(grpc.WithTransportCredentials(credentials.NewTLS(authority.Client(own...))))
	}
	c, certified := dial(), dial(authority.Issue("host", time.Hour))
	for _, known := range []*client{c.withAdasToken(t, guard), c.as("bo"), certified, certified.as("root")} {
		known.create(ephemeral, createJSON).send(record(0, strings.Repeat(" ", 2*strangerBytesMax))).expectAck(0)
	}
	// Each call stands for itself, also on a connection where others have authenticated.
	c.call(ephemeral, createJSON).expectEnd(codes.Unauthenticated, "requires")
	c.as("nobody").call(ephemeral, createJSON).expectEnd(codes.Unauthenticated, "wrong user name or password")
	c.with("authorization", "Bearer lakeward1_anonymous").call(persistent).expectEnd(codes.Unauthenticated, "get a new one")
	expectStatus(t, c.retire("a", "x"), codes.Unauthenticated, "requires")
	c.as("reader").call(ephemeral, createJSON).expectEnd(codes.PermissionDenied, "no write right")
	c.as("ada").call(ephemeral, `create_stream{table_name:"b" record_type:JSON}`).expectEnd(codes.PermissionDenied, "no write right")
	expectStatus(t, n.dial().retire("a", "x"), codes.Unavailable, "")
	n.await("plaintext is noticed", func() bool { return n.metric("lakeward_grpc_connections_dropped_total", "plaintext") > 0 })

	var names []string
	headers, _ := n.entries()
	for _, h := range headers {
		names = append(names, h.Principal)
	}
	if !slices.Equal(names, []string{"ada", "bo", "host", "root"}) {
		t.Errorf("the entries are of %q", names)
	}

	id := c.as("ada").create(persistent, createJSON).id
	c.as("bo").call(persistent, resumption(id)).expectEnd(codes.PermissionDenied, "another user's")
	c.as("root").call(persistent, resumption(id)).expectEnd(codes.PermissionDenied, "another user's")
	expectStatus(t, c.as("bo").retire("a", id), codes.PermissionDenied, "another user's")
	s := c.as("ada").resume(id, -1)
	must(t, c.as("root").retire("a", id))
	s.expectEnd(codes.NotFound, "retired")
}

func TestOpenStreamsFollowTheUsersFile(t *testing.T) {
	t.Parallel()
	users := usersFile(t)
	guard := authtest.Open(t, auth.Options{UsersFile: users})
	n := start(t, &node{door: Options{Guard: guard}})
	c := n.dial()
	removed, demoted := c.withAdasToken(t, guard).create(ephemeral, createJSON), c.as("bo").create(ephemeral, createJSON)
	must(t, auth.EditUsers(users, func(u *auth.Users) error {
		u.Find("bo").Write, u.Find("ada").Name = nil, "someone else"
		return nil
	}))
	removed.expectEnd(codes.Unauthenticated, "was removed")
	demoted.send(record(0, "x")).expectEnd(codes.PermissionDenied, "no write right")

	large := strings.Repeat("x", 100_000)
	slow := c.as("slow").create(ephemeral, createJSON).send(record(0, large)).expectAck(0)
	n.hurry()
	slow.send(record(1, "x")).expectEnd(codes.ResourceExhausted, "rate")
	n.expectValues(large)
}

func TestARateCountsSchemas(t *testing.T) {
	t.Parallel()
	guard := authtest.Open(t, auth.Options{UsersFile: authtest.UsersFile(t, auth.User{Name: "ada", Write: []string{"a"}, Rate: "100kB"})})
	principal, err := guard.Password(t.Context(), "ada", authtest.Password("ada"))
	must(t, err)
	// Each second of debt is some 100 kB, and no rate is saved up for more than one.
	schema := `{"type":"record","name":"R","doc":"` + strings.Repeat("x", 15_000) + `","fields":[]}`
	create := fmt.Sprintf(`create_stream{table_name:"a" record_type:AVRO avro_schema_json:%q}`, schema)
	c := start(t, &node{door: Options{Guard: guard}}).dial().as("ada")
	const times = 6
	began := time.Now()
	for range times {
		c.create(ephemeral, create).send(`ingest_record{offset_id:0 avro_encoded_record:"x"}`).expectAck(0)
	}
	must(t, principal.Throttle(t.Context(), time.Now().Add(patience), 0))
	if took, least := time.Since(began), 2*times*150*time.Millisecond-time.Second; took < least {
		t.Errorf("%d schemas were sent and stored in %v", times, took)
	}
}

func TestAStreamWhoseTokenRunsOutIsAskedToReconnect(t *testing.T) {
	t.Parallel()
	guard := authtest.Open(t, auth.Options{UsersFile: usersFile(t), SessionLifetime: 2 * time.Second})
	n := start(t, &node{door: Options{Guard: guard}})
	var c *client
	var s *stream
	// On a loaded machine a token can run out before its stream is open.
	n.await("a stream is open", func() bool {
		c = n.dial().withAdasToken(t, guard)
		s = c.call(ephemeral, createJSON)
		answer, err := s.next()
		return err == nil && answer.has("create_stream_response")
	})
	s.receive("close_stream_signal")
	s.expectEnd(codes.Unavailable, "run out")
	c.call(ephemeral).expectEnd(codes.Unauthenticated, "expired")
}

func TestStrangersHaveHalfOfTheConnectionsForAShortTime(t *testing.T) {
	t.Parallel()
	guard := authtest.Open(t, auth.Options{UsersFile: usersFile(t)})
	n := start(t, &node{door: Options{Guard: guard, ConnectionsMax: 4, authenticationTimeout: 2 * time.Second}})
	// On a loaded machine any connection's time can run out before its next step.
	var s *stream
	n.await("a user is in", func() bool {
		c := n.dial().withAdasToken(t, guard)
		call, err := c.NewStream(c.ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/"+serviceName+"/"+ephemeral.name)
		if err == nil {
			s = (&stream{ClientStream: call, t: t, method: ephemeral}).send(createJSON)
			_, err = s.next()
		}
		return err == nil
	})
	stranger := n.dial()
	n.await("a stranger is refused", func() bool { return status.Code(stranger.retire("a", "id")) == codes.Unauthenticated })
	for tries := 0; n.metric("lakeward_grpc_connections_dropped_total", "stranger_limit") == 0; tries++ {
		if tries == 5 {
			t.Fatal("strangers have more than half of the connections")
		}
		for range 2 + min(tries, 1) {
			conn, err := net.Dial("tcp", n.address)
			must(t, err)
			t.Cleanup(func() { _ = conn.Close() })
		}
		n.await("they are taken or dropped", func() bool { return n.metric("lakeward_grpc_connections_dropped_total") >= float64(3*tries+1) })
	}
	n.awaitMetric(1, "lakeward_grpc_connections")
	s.send(record(0, "x")).expectAck(0)
}

func TestStrangersCallsDoNotKeepOutThoseOfUsers(t *testing.T) {
	t.Parallel()
	guard := authtest.Open(t, auth.Options{UsersFile: usersFile(t)})
	n := start(t, &node{door: Options{Guard: guard, ConnectionsMax: 4, StreamsMax: 2, authenticationTimeout: time.Minute}})
	user, stranger := n.dial().as("ada"), n.dial()
	user.create(ephemeral, createJSON)
	var refusal error
	for range 4 + 2 + 1 {
		watch, err := grpc_health_v1.NewHealthClient(stranger).Watch(stranger.ctx, &grpc_health_v1.HealthCheckRequest{})
		must(t, err)
		_, refusal = watch.Recv()
	}
	expectStatus(t, refusal, codes.Unavailable, "yet to authenticate")
	user.create(ephemeral, createJSON).send(record(0, "x")).expectAck(0)
}

func TestHealthIsOpenAndReflectionIsNot(t *testing.T) {
	t.Parallel()
	n := start(t, &node{door: Options{Guard: authtest.Open(t, auth.Options{UsersFile: usersFile(t)})}})
	c := n.dial()
	describe := func(c *client) (*reflection.ServerReflectionResponse, error) {
		mirror, err := reflection.NewServerReflectionClient(c).ServerReflectionInfo(c.ctx)
		must(t, err)
		_ = mirror.Send(&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: serviceName}})
		defer func() { _ = mirror.CloseSend() }()
		return mirror.Recv()
	}
	health, err := grpc_health_v1.NewHealthClient(c).Check(c.ctx, &grpc_health_v1.HealthCheckRequest{Service: serviceName})
	if health.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		t.Errorf("got %v, %v", health, err)
	}
	_, err = describe(c)
	expectStatus(t, err, codes.Unauthenticated, "requires")

	response, err := describe(c.as("reader"))
	must(t, err)
	var set descriptorpb.FileDescriptorSet
	for i, data := range response.GetFileDescriptorResponse().GetFileDescriptorProto() {
		set.File = append(set.File, new(descriptorpb.FileDescriptorProto))
		must(t, proto.Unmarshal(data, set.File[i]))
	}
	files, err := protodesc.NewFiles(&set)
	must(t, err)
	_, err = files.FindDescriptorByName(serviceName + ".RetireStream")
	must(t, err)

	watch, err := grpc_health_v1.NewHealthClient(c).Watch(c.ctx, &grpc_health_v1.HealthCheckRequest{})
	must(t, err)
	_, err = watch.Recv()
	must(t, err)
	for n.stop(); err == nil; {
		_, err = watch.Recv()
	}
	expectStatus(t, err, codes.Unavailable, "stopping")
}
