package definitions

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/config"
	"lakeward/internal/store"
	"lakeward/wal"
)

func change(t *testing.T, c *Catalog, name string, edit Edit) Topic {
	t.Helper()
	topic, err := c.Change(name, edit).Wait(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return topic
}

func remove(t Topic) (Topic, error) { t.Deleted = true; return t, nil }

func set(name, value string) Edit {
	return func(t Topic) (Topic, error) {
		configs := map[string]string{}
		maps.Copy(configs, t.Configs)
		configs[name] = value
		t.Configs = configs
		return t, nil
	}
}

// synced returns the topics after a whole round with the lake.
func synced(t *testing.T, c *Catalog) []Topic {
	t.Helper()
	done := errors.New("nothing to change")
	if _, err := c.Change("none", func(t Topic) (Topic, error) { return t, done }).Wait(t.Context()); !errors.Is(err, done) {
		t.Fatal(err)
	}
	return c.Topics()
}

func sameTopics(t *testing.T, got []Topic, want ...Topic) {
	t.Helper()
	if !slices.EqualFunc(got, want, Topic.equal) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestNoOlderCopyUndoesAChange(t *testing.T) {
	disk, lakeDisk := vfs.NewCrashableMem(), vfs.NewCrashableMem()
	c, _ := start(t, disk, store.Local(lakeDisk, "/lake"))
	for _, name := range []string{"altered", "deleted", "recreated"} {
		ensure(t, c, name, 4)
	}
	backUp := func(fs *vfs.MemFS) *vfs.MemFS { return fs.CrashClone(vfs.CrashCloneCfg{}) }
	disks, lakes := map[string]*vfs.MemFS{"old": backUp(disk)}, map[string]*vfs.MemFS{"old": backUp(lakeDisk)}
	altered := change(t, c, "altered", set("lakeward.format", "text"))
	change(t, c, "deleted", remove)
	old := change(t, c, "recreated", remove)
	recreated := ensure(t, c, "recreated", 1)
	if recreated.ID == old.ID || recreated.Partitions != 1 || c.Incarnation("recreated") != "recreated/1" || c.Incarnation("altered") != "altered" {
		t.Fatalf("%+v came back as %+v", old, recreated)
	}
	disks["new"], lakes["new"], disks["lost"], lakes["lost"] = disk, lakeDisk, vfs.NewCrashableMem(), vfs.NewCrashableMem()

	// Servers with these data directories take turns on a lake.
	for _, story := range [][]string{{"new", "old"}, {"new", "lost"}, {"old", "new"}, {"lost", "new", "old"}, {"lost", "old", "new"}} {
		t.Run(fmt.Sprintf("%s lake, %v disks", story[0], story[1:]), func(t *testing.T) {
			lake := store.Local(backUp(lakes[story[0]]), "/lake")
			var servers []*Catalog
			for _, age := range append(story[1:], "lost") {
				server, _ := start(t, backUp(disks[age]), lake)
				synced(t, server)
				servers = append(servers, server)
			}
			for _, server := range servers {
				sameTopics(t, synced(t, server), altered, recreated)
				if got := server.Settings("altered").Format; got != config.FormatText {
					t.Errorf("the format is %q", got)
				}
			}
		})
	}
}

func TestRacingChangesAllCount(t *testing.T) {
	lake := newLake()
	a, _ := start(t, vfs.NewMem(), lake)
	b, _ := start(t, vfs.NewMem(), lake)
	ensure(t, a, "t", 1)
	for i := range 20 {
		first := a.Change("t", set(fmt.Sprint("a", i), ""))
		change(t, b, "t", set(fmt.Sprint("b", i), ""))
		if _, err := first.Wait(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	sameTopics(t, synced(t, a), synced(t, b)...)
	if got := len(a.Topics()[0].Configs); got != 40 {
		t.Errorf("%d of 40 configs are left", got)
	}
}

func TestDeletedTopicKeepsItsConfigsWhileRecordsArePending(t *testing.T) {
	disk := vfs.NewMem()
	c, stop := start(t, disk, newLake())
	ensure(t, c, "t", 1)
	change(t, c, "t", set("lakeward.format", "text"))
	if err := c.log.Append(func(tx *wal.Tx) { tx.Add("t", 1, []byte("x")) }).Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	change(t, c, "t", remove)
	_ = refused(t, c, "T", ErrName)
	if err := refused(t, c, "t", ErrUnavailable); !strings.Contains(fmt.Sprint(err), "last records") {
		t.Error(err)
	}
	stop()
	c, _ = start(t, disk, hungLake{})
	if _, exists := c.Topic("t"); exists || c.Settings("t").Format != config.FormatText {
		t.Errorf("it exists: %t, with %+v", exists, c.Settings("t"))
	}
}

func TestOnlyAChangeOfSettingsIsAnnounced(t *testing.T) {
	log, err := wal.Open("data", wal.Options{FS: vfs.NewMem(), MemoryBytes: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	var c *Catalog
	var seen []config.Format
	announced := func(topic string) { seen = append(seen, c.Settings(topic).Format) }
	if c, err = Open(log, Options{Lake: newLake(), Reconfigured: announced, Logger: slog.New(slog.DiscardHandler)}); err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	ensure(t, c, "t", 1)
	change(t, c, "t", set("retention.ms", "1"))
	first := change(t, c, "t", set("lakeward.format", "text"))
	sameTopics(t, []Topic{change(t, c, "t", set("lakeward.format", "text"))}, first)
	change(t, c, "t", set("lakeward.from.a.newer.build", "1"))
	change(t, c, "t", remove)
	ensure(t, c, "t", 1)
	if !slices.Equal(seen, []config.Format{config.FormatText, ""}) {
		t.Errorf("announced %q", seen)
	}
}

func TestFirstFormatStillOpens(t *testing.T) {
	const topic = `{"name":"%s","id":"7b0c3c1e-6f0a-4c53-9d6b-0d6f3f6f1a1%d","partitions":%d}`
	disk, lake := vfs.NewMem(), newLake()
	c, stop := start(t, disk, hungLake{})
	err := c.log.Append(func(tx *wal.Tx) { tx.Set([]byte("d/topic/a"), fmt.Appendf(nil, topic, "a", 1, 2)) }).Wait(t.Context())
	stop()
	object := fmt.Appendf(nil, `{"version":1,"topics":[`+topic+`,`+topic+`,`+topic+`]}`, "a", 2, 3, "b", 3, 1, "b", 4, 5)
	if err := errors.Join(err, lake.Put(t.Context(), objectName(0), object)); err != nil {
		t.Fatal(err)
	}
	c, _ = start(t, disk, lake)
	var got []string
	for _, t := range synced(t, c) {
		got = append(got, fmt.Sprint(t.Name, " ", t.ID.String()[35:], " ", t.Partitions))
	}
	if want := []string{"a 1 3", "b 3 5"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	ensure(t, c, "plain", 1)
	change(t, c, "plain", remove)
	for number, want := range map[uint64]string{1: `{"version":1,`, 2: `{"version":2,`} {
		if data, err := lake.Get(t.Context(), objectName(number)); !strings.HasPrefix(string(data), want) {
			t.Errorf("object %d is %s, %v", number, data, err)
		}
	}
}

func TestLimitsCountDeletedNamesAndPartitions(t *testing.T) {
	c, _ := start(t, vfs.NewMem(), newLake())
	for i := range 40 {
		ensure(t, c, fmt.Sprint("t", i), 1)
		change(t, c, fmt.Sprint("t", i), remove)
	}
	_ = refused(t, c, "more", ErrTooMany)
	ensure(t, c, "t0", 1)

	u := usage{names: 1, topics: 1, partitions: allPartitionsMax - 1}
	if err := u.replace(Topic{}, New(2, nil), 20); !errors.Is(err, ErrTooMany) {
		t.Errorf("one partition too many: %v", err)
	}
	if err := u.replace(Topic{}, New(1, nil), 20); err != nil {
		t.Error(err)
	}
}
