package node_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/check"
	"lakeward/internal/node"
	"lakeward/wal"
)

// newer is a version that no format has reached.
const newer = 99

func copyOfFixture(t *testing.T, durability string) (dir string, f *facts) {
	dir = t.TempDir()
	return dir, new(unpack(t, fixturesDir+"/3/"+durability+".tar.gz", dir))
}

func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		files[path] = string(data)
		return err
	}))
	return files
}

func expectRefusal(t *testing.T, said any) {
	t.Helper()
	text := fmt.Sprint(said)
	if !strings.Contains(text, fmt.Sprint("format version ", newer)) || !strings.Contains(text, "run a newer Lakeward") || strings.Contains(text, "damaged") {
		t.Errorf("want a refusal of the newer format, got: %s", text)
	}
}

func expectNoStart(t *testing.T, dir, durability string) {
	t.Helper()
	n, err := node.Start(configIn(t, dir, durability), node.Options{Logger: slog.New(slog.DiscardHandler)})
	if expectRefusal(t, err); err == nil {
		n.Abort()
		_ = n.Run(t.Context())
	}
}

func expectNoSalvage(t *testing.T, dir string) {
	t.Helper()
	var said []string
	if check.WAL(t.Context(), configIn(t, dir, "disk"), filepath.Join(dir, "salvaged"), func(f check.Finding) { said = append(said, f.Message) }) {
		t.Error("a salvage took the newer format for damage")
	}
	expectRefusal(t, said)
}

func TestNewerDataDirectoryIsRefused(t *testing.T) {
	dir, _ := copyOfFixture(t, "disk")
	must(t, os.WriteFile(filepath.Join(dir, "data/FORMAT"), fmt.Appendf(nil, `{"version":%d,"id":["of another kind"]}`, newer), 0o600))
	before := filesIn(t, dir)
	for _, durability := range durabilities {
		expectNoStart(t, dir, durability)
	}
	expectNoSalvage(t, dir)
	after := filesIn(t, dir)
	delete(after, filepath.Join(dir, "data/lanes/LOCK"))
	same(t, "the files", after, before)
}

func TestNewerLaneIsRefused(t *testing.T) {
	dir, _ := copyOfFixture(t, "lake")
	lake := filepath.Join(dir, "lake")
	// The newer build has written the second epoch, and may still be running.
	for path, content := range filesIn(t, filepath.Join(lake, "_lakeward/wal")) {
		if strings.Contains(path, "/0/000000000002/") || strings.HasSuffix(path, "/claims/000000000002") {
			object := []byte(content[:len(content)-crc32.Size])
			object[len("LWAL")] = newer
			must(t, os.WriteFile(path, binary.BigEndian.AppendUint32(object, crc32.Checksum(object, castagnoli)), 0o600))
		}
	}
	before := filesIn(t, lake)
	expectNoStart(t, dir, "lake")
	same(t, "the lake", filesIn(t, lake), before)
}

func TestNewerEntryParksItsTable(t *testing.T) {
	dir, f := copyOfFixture(t, "disk")
	log, err := wal.Open(filepath.Join(dir, "data"), wal.Options{})
	must(t, err)
	appended := log.Append(func(tx *wal.Tx) { tx.Add("events", 1, []byte{newer}, make([]byte, 100)) })
	must(t, errors.Join(appended.Wait(t.Context()), log.Close()))

	s := serve(t, dir, "disk", node.Options{}, f)
	s.await("the table to be parked", func() bool { return s.table("events").State == "parked" })
	expectRefusal(t, s.table("events").Reason)
	s.await("another table's commit", func() bool { return s.table("visits").Version >= 0 })
	_ = s.stop()
	expectNoSalvage(t, dir) // It can only refuse an entry that is still there.
}

func TestNewerDefinitionsAreNotAddedTo(t *testing.T) {
	dir, f := copyOfFixture(t, "disk")
	definitions := filepath.Join(dir, "lake/_lakeward/definitions")
	for _, log := range []string{definitions, filepath.Join(definitions, "schemas")} {
		objects, err := filepath.Glob(filepath.Join(log, "*.json"))
		must(t, err)
		next := filepath.Join(log, fmt.Sprintf("%020d.json", len(objects)))
		must(t, os.WriteFile(next, fmt.Appendf(nil, `{"version":%d,"topics":"of another kind"}`, newer), 0o600))
	}
	before := filesIn(t, definitions)

	s := serve(t, dir, "disk", node.Options{}, f)
	create := &kmsg.CreateTopicsRequest{Version: 4, TimeoutMillis: int32(patience.Milliseconds()),
		Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "new", NumPartitions: 1, ReplicationFactor: 1}}}
	if created := s.call(create).(*kmsg.CreateTopicsResponse).Topics[0]; created.ErrorMessage == nil {
		t.Error("a topic was created")
	} else {
		expectRefusal(t, *created.ErrorMessage)
	}
	_, answer := s.attempt("POST", "/subjects/new/versions", `{"schema":"\"int\""}`)
	expectRefusal(t, answer)
	s.produce(s.newProducer(""), "orders", uncompressed, s.json("orders"))
	_ = s.stop()
	same(t, "the definitions", filesIn(t, definitions), before)
}
