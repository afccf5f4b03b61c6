package integration

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"lakeward/internal/readers"
)

// sendFiles runs the command to its end, and returns all that it printed.
func (s *server) sendFiles(stdin io.Reader, args ...string) (string, error) {
	cmd := command(patient(s.t), s.dir, binary, append([]string{"send", "--server", s.http}, args...)...)
	cmd.Stdin = stdin
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestSendKeepsTheTypesOfPyarrowsFiles(t *testing.T) {
	t.Parallel()
	s, dir := serve(t, t.TempDir()), t.TempDir()
	readers.Run(t, "testdata/send_parquet.py", "write", dir)
	files, err := filepath.Glob(filepath.Join(dir, "*.parquet"))
	must(t, err)
	for i, file := range files {
		args := []string{strings.TrimSuffix(filepath.Base(file), ".parquet"), file}
		var stdin bytes.Buffer
		if i == 0 {
			data, err := os.ReadFile(file)
			must(t, err)
			w := gzip.NewWriter(&stdin)
			_, err = w.Write(data)
			must(t, errors.Join(err, w.Close()))
			args = args[:1]
		}
		if out, err := s.sendFiles(&stdin, args...); err != nil || !strings.Contains(out, "8 records were acknowledged") || strings.Count(out, `column "nanos" has nanoseconds`) != 1 {
			t.Errorf("%s: %v\n%s", file, err, out)
		}
	}
	for name, want := range map[string]string{
		"empty":     "it has no records",
		"not_utf8":  `row 2: column "s": a string is not valid UTF-8`,
		"too_deep":  "nests deeper than the limit of 30 levels",
		"too_large": "row 1: as JSON it is larger than the limit of 15 MiB",
	} {
		if out, _ := s.sendFiles(nil, name, filepath.Join(dir, name)); !strings.Contains(out, want) || !strings.Contains(out, "0 records were acknowledged") {
			t.Errorf("%s: %s", name, out)
		}
	}
	s.stop()
	compared := strings.Fields(string(readers.Run(t, "testdata/send_parquet.py", "compare", dir, s.table(""))))
	if len(compared) != len(files) || len(files) == 0 {
		t.Errorf("compared %v of %v", compared, files)
	}
}

// The relay holds back two acknowledgements, for the server to be killed with
// each: the worst moment. The first is met by a retry, and the second by --resume.
func TestSendStoresEachRowOnceThroughKills(t *testing.T) {
	t.Parallel()
	const rows = 5000
	var csv strings.Builder
	csv.WriteString("\ufeffExport;;\r\n\r\nn;zip;padding\r\n")
	for n := range rows {
		fmt.Fprintf(&csv, "%d;%05d;%s\r\n", n, rows*3-2*n, strings.Repeat("x", 1000))
	}
	file := writeFile(t, "rows.csv", csv.String())

	dir := t.TempDir()
	s := serve(t, dir)
	var target atomic.Pointer[url.URL]
	aim := func() {
		address, err := url.Parse(s.http)
		must(t, err)
		target.Store(address)
	}
	aim()
	var acknowledged atomic.Int32
	held, released := make(chan struct{}, 2), make(chan struct{}, 2)
	relay := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target.Load()) },
		ModifyResponse: func(r *http.Response) error {
			if r.StatusCode != http.StatusOK {
				return nil
			}
			if n := acknowledged.Add(1); n != 2 && n != 4 {
				return nil
			}
			held <- struct{}{}
			select {
			case <-released:
			case <-t.Context().Done():
			}
			return errors.New("held back")
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	t.Cleanup(relay.Close)

	first := launch(t, dir, binary, "send", "rows", file, "--server", relay.URL)
	for _, interrupt := range []bool{false, true} {
		first.await("an acknowledgement", func() bool { return len(held) > 0 })
		<-held
		s.kill()
		if interrupt {
			must(t, first.cmd.Process.Signal(os.Interrupt))
			// Until it has exited, only a dead server may be behind the relay.
			released <- struct{}{}
			first.exitCode()
		}
		s = serve(t, dir)
		aim()
		released <- struct{}{}
	}
	advice := regexp.MustCompile(`(?s)trying again.*lakeward: interrupted\n[\d,]+ records were acknowledged, and the next [\d,]+ may have been stored.\n.* --resume (\S+)\n$`).FindStringSubmatch(first.stderr.String())
	if first.exitCode() != 130 || advice == nil {
		t.Fatalf("send ended with %v", first.cmd.ProcessState)
	}
	if out, err := s.sendFiles(nil, "rows", file, "--resume", advice[1]); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	s.stop()

	got := read[struct {
		N   int
		Zip string
	}](s, "n,zip", "rows")[0]
	if len(got) != rows {
		t.Errorf("the table has %d rows, want %d", len(got), rows)
	}
	for n, row := range got {
		if row.N != n || row.Zip != fmt.Sprintf("%05d", rows*3-2*n) {
			t.Fatalf("row %d is %+v", n, row)
		}
	}
}
