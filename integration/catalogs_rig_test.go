//go:build interop

package integration

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"lakeward/internal/jvm"
	"lakeward/internal/status"
	"lakeward/internal/toolcache"
)

const unityToken = "s3cret-t0ken"

// outsideCatalog is a catalog's server, with its own client as the catalog's other users.
// That takes lines of words between tabs, each with a command, a schema and a table:
//
//	create … delta|parquet|view PATH   makes an entry, and its schema
//	annotate                           adds comments, a parameter, and an owner or a grant
//	drop
//	describe                           gives the type, location, columns and annotations, or "missing"
type outsideCatalog struct {
	t *testing.T
	// url is the server's own. Lakeward reaches it through link, with variables and schema.
	url       string
	link      *catalogLink
	variables []string
	schema    string

	commands io.Writer
	answers  *bufio.Scanner
	log      transcript
}

func startCatalog(t *testing.T, cmd *exec.Cmd) *outsideCatalog {
	t.Helper()
	c := &outsideCatalog{t: t, schema: "raw"}
	cmd.Dir, cmd.Stderr = t.TempDir(), &c.log
	output, err := cmd.StdoutPipe()
	must(t, err)
	c.commands, err = cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			log := c.log.String()
			t.Logf("the catalog's log ends:\n%s", log[max(0, len(log)-3000):])
		}
	})
	c.answers = bufio.NewScanner(output)
	c.url = c.answer()
	c.link = newCatalogLink(t, c.url)
	c.variables = []string{"LAKEWARD_CATALOG=" + c.link.url}
	return c
}

func (c *outsideCatalog) answer() string {
	c.t.Helper()
	for c.answers.Scan() {
		if answer, ok := strings.CutPrefix(c.answers.Text(), "> "); ok && !strings.HasPrefix(answer, "failed") {
			return answer
		} else if ok {
			break
		}
	}
	c.t.Fatalf("the catalog failed: %s", c.answers.Text())
	return ""
}

func (c *outsideCatalog) do(words ...string) string {
	c.t.Helper()
	_, err := fmt.Fprintln(c.commands, strings.Join(words, "\t"))
	must(c.t, err)
	return c.answer()
}

func catalogScript(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("testdata", "catalogs", name))
	must(t, err)
	return path
}

func pythonWith(t *testing.T, requirementsFile string) string {
	requirements, err := os.ReadFile(requirementsFile)
	must(t, err)
	python, err := toolcache.Python(string(requirements))
	must(t, err)
	return python
}

// startHive2 runs the metastore that Spark comes with, which is Hive 2.3's.
func startHive2(t *testing.T) *outsideCatalog {
	jars, err := filepath.Glob(filepath.Join(pythonWith(t, "../internal/spark/requirements.txt"), "../../lib/*/site-packages/pyspark/jars"))
	must(t, err)
	return startCatalog(t, jvm.Command(t.Context(), jars[0]+"/*", catalogScript(t, "Metastore.java"), "2", t.TempDir()))
}

func startHive4(t *testing.T) *outsideCatalog {
	jars, err := filepath.Glob(jvm.Classpath(t, "org.apache.hive:hive-standalone-metastore-server:4.0.1",
		"org.apache.hadoop:hadoop-common:3.3.6", "org.apache.hadoop:hadoop-hdfs:3.3.6", "org.apache.hadoop:hadoop-mapreduce-client-core:3.3.6"))
	must(t, err)
	// That one holds a second, shaded copy of Hadoop.
	classpath := strings.Join(slices.DeleteFunc(jars, func(jar string) bool { return strings.Contains(jar, "hadoop-client-api") }), ":")
	return startCatalog(t, jvm.Command(t.Context(), classpath, catalogScript(t, "Metastore.java"), "4", t.TempDir()))
}

func startGlue(t *testing.T) *outsideCatalog {
	aws := []string{
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_SESSION_TOKEN=", "AWS_REGION=eu-west-1", "AWS_DEFAULT_REGION=eu-west-1",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=/dev/null", "AWS_SHARED_CREDENTIALS_FILE=/dev/null", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false",
	}
	cmd := exec.CommandContext(t.Context(), pythonWith(t, catalogScript(t, "glue-requirements.txt")), catalogScript(t, "glue.py"))
	cmd.Env = aws
	c := startCatalog(t, cmd)
	c.variables = slices.Concat(aws, []string{"LAKEWARD_CATALOG=glue://", "AWS_ENDPOINT_URL_GLUE=" + c.link.url})
	return c
}

func startUnity(t *testing.T) *outsideCatalog {
	c := startCatalog(t, exec.CommandContext(t.Context(), pythonWith(t, catalogScript(t, "unity-requirements.txt")), catalogScript(t, "unity.py"), unityToken))
	c.schema, c.variables = "main.raw", append(c.variables, "LAKEWARD_CATALOG_TOKEN_FILE="+writeFile(t, "token", unityToken+"\r\n"))
	return c
}

// serve starts a server that looks up the topics of schema "sales", and registers the rest.
func (c *outsideCatalog) serve(dir string) *server {
	c.t.Helper()
	file := writeFile(c.t, "c.yaml", "commit_interval: 20ms\ncatalog_schema: "+c.schema+"\ntopics:\n  - match: '*sales.*'\n    catalog_mode: lookup\n")
	return launch(c.t, dir, "env", append(c.variables[:len(c.variables):len(c.variables)], binary, "serve", "--config", file)...).ready()
}

func (s *server) catalogStatus(table string) status.Table {
	s.t.Helper()
	var body struct{ Tables []status.Table }
	must(s.t, json.Unmarshal([]byte(s.get("/v1/tables")), &body))
	for _, t := range body.Tables {
		if t.Name == table {
			return t
		}
	}
	return status.Table{}
}

func (s *server) awaitCatalogTrouble(table, want string) {
	s.t.Helper()
	s.await(fmt.Sprintf("%q for the entry of %s", want, table), func() bool { return strings.Contains(s.catalogStatus(table).CatalogTrouble, want) })
}

// catalogLink is the network between Lakeward and a catalog.
type catalogLink struct {
	url  string
	down atomic.Bool
}

func newCatalogLink(t *testing.T, target string) *catalogLink {
	to, err := url.Parse(target)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	l := &catalogLink{url: to.Scheme + "://" + listener.Addr().String()}
	var copies sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); copies.Wait() })
	copies.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", to.Host)
			if err != nil {
				_ = client.Close()
				continue
			}
			copies.Go(func() { _, _ = io.Copy(client, server); _ = client.Close() })
			copies.Go(func() { _, _ = io.Copy(server, io.TeeReader(client, l)); _ = server.Close() })
		}
	})
	return l
}

func (l *catalogLink) Write(p []byte) (int, error) {
	if l.down.Load() {
		return 0, net.ErrClosed
	}
	return len(p), nil
}
