//go:build interop

package integration

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"lakeward/internal/auth/authtest"
	"lakeward/internal/readers"
	"lakeward/internal/toolcache"
)

// zerobusSDK runs a script with a release of Databricks's SDK whose licence is Apache-2.0. Not all have been.
func zerobusSDK(t *testing.T, args ...string) *exec.Cmd {
	python, err := toolcache.Python("databricks-zerobus-ingest-sdk==1.10.0 protobuf==6.33.6 fastavro==1.14.0")
	must(t, err)
	cmd := exec.CommandContext(patient(t), python, args...)
	cmd.Env = append(os.Environ(), "no_proxy=localhost,127.0.0.1", "no_grpc_proxy=localhost,127.0.0.1")
	return cmd
}

func TestInteropZerobusSDKThroughRestarts(t *testing.T) {
	t.Parallel()
	dir, authority, grpc, http := t.TempDir(), authtest.NewAuthority(t), startBalancer(t), startBalancer(t)
	own := authority.Issue("server", time.Hour)
	securityEditUsers(t, dir, securityPassword, "add", securityUser, "--write", "ok.*")
	ports := regexp.MustCompile(`(?s)HTTP:    https://(\S+)\ngRPC:    (\S+)\n.*Try: .*\n`)
	start := func(flags ...string) *server {
		flags = append(flags, "--grpc=127.0.0.1:0", "--users=users.yaml", "--tls-cert", own.File, "--tls-key", own.KeyFile, "--columns=day date, seen timestamp")
		s := launch(t, dir, binary, append([]string{"serve"}, flags...)...)
		s.await("the server to start", func() bool { return ports.MatchString(s.stdout.String()) })
		addresses := ports.FindStringSubmatch(s.stdout.String())
		http.target.Store(addresses[1])
		grpc.target.Store(addresses[2])
		return s
	}
	end := func(how func()) {
		http.target.Store("")
		grpc.target.Store("")
		how()
	}
	url := func(b *balancer) string { return "https://" + strings.Replace(b.address, "127.0.0.1", "localhost", 1) }
	sdk := zerobusSDK(t, "testdata/zerobus/sdk.py", url(grpc), url(http), securityUser, securityPassword)
	sdk.Env = append(sdk.Env, "SSL_CERT_FILE="+authority.File)

	s := start()
	client := startZerobusClient(t, sdk)
	client.advance(100)
	end(s.stop)
	s = start("--drain-timeout=10s")
	client.advance(100)
	end(s.stop)
	s = start()
	once := client.advance(100)
	end(s.kill)
	s = start()
	client.advance(100)
	sent := client.finish()
	end(s.kill)
	start().stop()

	type row struct {
		N       int
		Day     string
		Seen    time.Time
		Place   struct{ City string }
		Rescued *string                    `json:"_rescued"`
		Meta    struct{ Principal string } `json:"_meta"`
	}
	tables := []string{"ok.s.json", "ok.s.protobuf", "ok.s.avro"}
	for i, rows := range read[row](s, "", tables...) {
		next := 0
		for _, r := range rows {
			// Only the kill may repeat records.
			if r.N > next || r.N < next && r.N < once {
				t.Fatalf("%s: record %d is where %d is due; %d were acknowledged before the kill", tables[i], r.N, next, once)
			}
			if r.Day != "2024-10-04" || r.Seen.UnixMicro() != 1_700_000_000_000_000+int64(r.N) || r.Place.City != "Zürich" || r.Rescued != nil || r.Meta.Principal != securityUser {
				t.Fatalf("%s has %+v", tables[i], r)
			}
			next = max(next, r.N+1)
		}
		if next != sent {
			t.Errorf("%s has %d of %d acknowledged records", tables[i], next, sent)
		}
		t.Logf("%s: %d rows of %d records", tables[i], len(rows), sent)
	}
}

func TestInteropZerobusExampleInTheDocs(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--grpc=127.0.0.1:0")
	example := strings.NewReplacer("localhost:50051", s.grpc, "http://localhost:8081", s.http).Replace(blocks(t, "../docs/zerobus.md", "py")[0])
	if out, err := zerobusSDK(t, writeFile(t, "example.py", example)).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	s.stop()
	s.verify(claim{"main.default.users", []string{firstRecord}})
}

func TestInteropZerobusPersistentStreamThroughKills(t *testing.T) {
	t.Parallel()
	const kills = 20
	dir, front := t.TempDir(), startBalancer(t)
	start := func() *server {
		s := serve(t, dir, "--grpc=127.0.0.1:0", "--commit-interval=20ms", "--memory=128MiB")
		front.target.Store(s.grpc)
		return s
	}
	kill := func(s *server) {
		front.target.Store("")
		s.kill()
	}
	client := startZerobusClient(t, readers.Command(patient(t), t, "testdata/zerobus/persistent.py", front.address, "../protocol/zerobus/zerobus.proto"))
	for range kills {
		s := start()
		// Resuming alone can advance it by the 600 that were in flight.
		client.advance(601 + rand.N(600))
		kill(s)
	}
	s := start()
	sent := client.finish()
	kill(s)
	start().stop()

	rows := read[struct{ N int }](s, "n", "c.s.once")[0]
	for i, r := range rows {
		if r.N != i {
			t.Fatalf("row %d is record %d", i, r.N)
		}
	}
	if len(rows) != sent {
		t.Errorf("%d rows for %d acknowledged records", len(rows), sent)
	}
	t.Logf("%d records; %d kills came between a sync and its acknowledgement", sent, len(regexp.MustCompile(`stored: [1-9]`).FindAllString(client.log.String(), -1)))
}
