package node

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/cluster/coordination/simulated"
	"lakeward/internal/config"
	"lakeward/internal/store"
)

// reloaded is a node with a configuration file, and a log that can be read.
type reloaded struct {
	*Node
	t    *testing.T
	dir  string
	stop func() error
}

func runReloaded(t *testing.T, o Options, yaml string) *reloaded {
	r := &reloaded{t: t, dir: t.TempDir()}
	log, err := os.Create(filepath.Join(r.dir, "log"))
	must(t, err)
	t.Cleanup(func() { _ = log.Close() })
	o.Logger = slog.New(slog.NewTextHandler(log, nil))
	r.Node, _, r.stop = run(t, r.load(yaml), o)
	return r
}

func (r *reloaded) load(yaml string) *config.Config {
	file := filepath.Join(r.dir, "c.yaml")
	must(r.t, os.WriteFile(file, []byte(yaml), 0o600))
	return settings(r.t, "--config", file, "--lease=2s")
}

// reload fails unless the log's line on it has the wanted words.
func (r *reloaded) reload(yaml, want string) {
	r.t.Helper()
	before, err := os.ReadFile(filepath.Join(r.dir, "log"))
	must(r.t, err)
	r.Reload(r.t.Context(), func() (*config.Config, error) { return r.load(yaml), nil })
	after, err := os.ReadFile(filepath.Join(r.dir, "log"))
	must(r.t, err)
	if added := string(after[len(before):]); !strings.Contains(added, want) {
		r.t.Fatalf("the log lacks %q:\n%s", want, added)
	}
}

func (r *reloaded) awaitCommitted() {
	await(r.t, "the commit", func() bool { return len(r.Tables()) > 0 && r.Tables()[0].PendingRecords == 0 })
}

func (r *reloaded) send(value string) error {
	producer := client(r.t, r.KafkaAddress())
	defer producer.Close()
	return producer.ProduceSync(r.t.Context(), kgo.StringRecord(value)).FirstErr()
}

func expectStored(t *testing.T, fs vfs.FS, want ...string) {
	t.Helper()
	got := stored(t, fs)
	for i := range got {
		got[i] = strings.Replace(got[i], `,"_rescued":null`, "", 1)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the table holds %q, want %q", got, want)
	}
}

func TestAReloadReachesWaitingRecordsAndKeepsTopicConfigs(t *testing.T) {
	t.Parallel()
	fs := vfs.NewMem()
	r := runReloaded(t, on(fs), "commit_interval: 1h")
	_, err := kadm.NewClient(client(t, r.KafkaAddress())).CreateTopic(t.Context(), 1, 1, map[string]*string{"lakeward.on.bad.record": new("keep")}, "t")
	must(t, err)
	must(t, r.send(`{"n":1}`))
	r.awaitCommitted()
	must(t, r.send(`{"n":2,"secret":"x"}`))
	r.reload(`topics: [{match: "t*", columns: secret drop, on_bad_record: refuse}]`, "msg=reloaded loaded=settings changed=commit_interval,topics")
	r.awaitCommitted()
	must(t, r.send("not JSON"))
	must(t, r.stop())
	expectStored(t, fs, `{"n":1}`, `{"n":2}`)
}

func TestAReloadKeepsTheWordOfATopicThatRefuses(t *testing.T) {
	t.Parallel()
	const strict = "commit_interval: 1h\non_bad_record: refuse\n"
	fs := vfs.NewMem()
	r := runReloaded(t, on(fs), strict)
	must(t, r.send(`{"n":1}`))
	r.awaitCommitted()
	must(t, r.send(`{"n":2}`))
	r.reload(strict+"format: avro", "msg=reloaded")
	if err := r.send(`{"n":3}`); !errors.Is(err, kerr.InvalidRecord) {
		t.Errorf("JSON for an Avro topic: %v", err)
	}
	r.awaitCommitted()
	expectStored(t, fs, `{"n":1}`, `{"n":2}`)

	r.reload(strict, "msg=reloaded")
	must(t, r.Writer().Pause(t.Context(), "t"))
	must(t, r.send(`{"n":4}`))
	r.reload(strict+"timezone: Asia/Tokyo", `may now be rescued or rejected" loaded=settings changed=timezone uncommitted=t`)
}

func TestAReloadUnderLoadRejectsNothingThatWasAccepted(t *testing.T) {
	t.Parallel()
	const strict = "commit_interval: 1h\non_bad_record: refuse\n"
	fs := vfs.NewMem()
	slow := on(fs)
	g, gated := newGate(fs, "/lake/t/")
	slow.Store = func(lake string) store.Store { return store.Local(gated, lake) }
	r := runReloaded(t, slow, strict)
	must(t, r.send(`{"n":1}`))
	r.awaitCommitted()
	must(t, r.send(`{"n":2}`))

	g.shut.Store(true)
	next, done, verdict := r.load(strict+"format: avro"), make(chan struct{}), make(chan error, 1)
	go func() {
		defer close(done)
		r.Reload(t.Context(), func() (*config.Config, error) { return next, nil })
	}()
	<-g.reached
	go func() { verdict <- r.send(`{"n":3}`) }()
	await(t, "the batch to wait", func() bool {
		return len(verdict) > 0 || strings.Contains(goroutines(), "(*reloads).judge")
	})
	close(g.open)
	<-done
	if err := <-verdict; !errors.Is(err, kerr.InvalidRecord) {
		t.Errorf("a batch that came during the reload: %v", err)
	}
	must(t, r.stop())
	expectStored(t, fs, `{"n":1}`, `{"n":2}`)
}

func goroutines() string {
	stacks := make([]byte, 4<<20)
	return string(stacks[:runtime.Stack(stacks, true)])
}

func TestAWrongReloadChangesNothing(t *testing.T) {
	t.Parallel()
	fs := vfs.NewMem()
	r := runReloaded(t, on(fs), "")
	for yaml, want := range map[string]string{
		"disk: 1GiB":                        "only a restart can change disk;",
		"topics: [{match: t, lake: /cold}]": "the topics that match t;",
		"schema: /nowhere/a.proto":          "schema file /nowhere/a.proto",
	} {
		r.reload("columns: n drop\n"+yaml, want)
	}
	must(t, r.send(`{"n":1}`))
	r.awaitCommitted()
	for _, failing := range []int{1, 0} {
		if want := fmt.Sprintf("\nlakeward_reload_failing{subject=\"settings\"} %d\n", failing); !strings.Contains(get(t, r.HTTPAddress(), "/metrics"), want) {
			t.Errorf("the metrics lack %q", want)
		}
		r.reload("", "msg=reloaded loaded=settings\n")
	}
	expectStored(t, fs, `{"n":1}`)
}

func TestAReloadBetweenTermsHoldsInTheNext(t *testing.T) {
	t.Parallel()
	shared, etcd := vfs.NewMem(), simulated.New()
	link := etcd.Connect()
	r := runReloaded(t, inLake(t, shared, link), "")
	_, _, stopOther := run(t, settings(t), inLake(t, shared, etcd.Connect()))
	_, over := r.Broker()
	link.Cut()
	link.Lapse()
	<-over
	await(t, "the next term", func() bool { return strings.HasPrefix(fmt.Sprint(r.Ready()), "starting: ") })
	r.reload("columns: secret drop", "msg=reloaded")
	link.Mend()
	must(t, r.send(`{"n":1,"secret":"x"}`))
	must(t, errors.Join(r.stop(), stopOther()))
	expectStored(t, shared, `{"n":1}`)
}

func TestAReloadTurnsUpkeepOn(t *testing.T) {
	t.Parallel()
	fs := vfs.NewMem()
	r := runReloaded(t, on(fs), "upkeep: off\ncommit_interval: 1ms")
	producer, commits := client(t, r.KafkaAddress()), int64(0)
	// Each version that no record accounts for is upkeep's.
	compacted := func() bool {
		must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(`{"n":1}`)).FirstErr())
		r.awaitCommitted()
		commits++
		_, err := fs.Stat(fmt.Sprintf("/lake/t/_delta_log/%020d.json", commits))
		return err == nil
	}
	for range 10 {
		if compacted() {
			t.Fatal("upkeep is off, and has committed")
		}
	}
	r.reload("commit_interval: 1ms", "changed=upkeep")
	await(t, "a compaction", compacted)
}

func TestAReloadChangesQuotaAndRetention(t *testing.T) {
	t.Parallel()
	r := runReloaded(t, on(vfs.NewMem()), "quota: 1MiB")
	must(t, r.send(`{"n":1}`))
	r.awaitCommitted()
	admin := kadm.NewClient(client(t, r.KafkaAddress()))
	earliest := func() int64 {
		offsets, err := admin.ListStartOffsets(t.Context(), "t")
		must(t, errors.Join(err, offsets.Error()))
		return offsets["t"][0].Offset
	}
	if got := earliest(); got != 0 {
		t.Fatalf("the record is not retained: the topic starts at %d", got)
	}
	r.reload("quota: 2MiB\nretention_bytes: 0", "msg=reloaded")
	await(t, "the record to expire", func() bool { return earliest() == 1 })

	must(t, r.Writer().Pause(t.Context(), "t"))
	must(t, r.send(`{"n":2}`))
	if want := `quota_bytes{table="t"} 2.097152e+06`; !strings.Contains(get(t, r.HTTPAddress(), "/metrics"), want) {
		t.Errorf("the metrics lack %q", want)
	}
}

func TestAReloadTakesASchemaFilesNewContent(t *testing.T) {
	t.Parallel()
	fs, file := vfs.NewMem(), filepath.Join(t.TempDir(), "t.avsc")
	write := func(fields string) {
		must(t, os.WriteFile(file, []byte(`{"type":"record","name":"T","fields":[`+fields+`]}`), 0o600))
	}
	const n, m = `{"name":"n","type":"long"}`, `{"name":"m","type":"long"}`
	write(n)
	yaml := fmt.Sprintf("on_bad_record: refuse\nformat: avro\nschema: %q", file)
	r := runReloaded(t, on(fs), yaml)
	must(t, r.send("\x02"))
	r.awaitCommitted()

	write("wrong")
	r.reload(yaml, "cannot reload")
	write(n + "," + m)
	r.reload(yaml, "msg=reloaded")
	must(t, r.send("\x04\x06"))
	must(t, r.stop())
	expectStored(t, fs, `{"n":1,"m":null}`, `{"n":2,"m":3}`)
}
