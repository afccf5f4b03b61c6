package definitions

import (
	"errors"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/config"
	"lakeward/internal/store"
	"lakeward/wal"
)

func TestALocationOutlivesTheLakeOrTheDisk(t *testing.T) {
	disk, lake := vfs.NewMem(), newLake()
	c, stop := start(t, disk, lake)
	if _, err := c.EnsureAt("a.b", 1, "s3://bucket/x/t").Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	state := map[string][]byte{}
	_ = c.log.State([]byte(topicKeyPrefix), func(key, value []byte) error { state[string(key)] = []byte(string(value)); return nil })
	stop()

	inspected := Inspected(state, "a.b", lake, func(lake string) store.Store { return store.Local(vfs.NewMem(), "/"+strings.TrimPrefix(lake, "s3://")) })
	if got := inspected.Location("a.b"); got != "/bucket/x/t" {
		t.Errorf("an inspection finds the table at %s", got)
	}
	// A build that would overlook the location must refuse the object.
	names, _ := lake.List(t.Context(), logFolder, "")
	if data, err := lake.Get(t.Context(), logFolder+"/"+names[0]); err != nil || !strings.Contains(string(data), `"version":3`) {
		t.Errorf("the lake has %s: %v", data, err)
	}
	fromLake, _ := start(t, vfs.NewMem(), lake)
	fromDisk, _ := start(t, disk, newLake())
	for _, c := range []*Catalog{fromLake, fromDisk} {
		if <-c.Loaded(); c.Settings("a.b").Catalog.Location != "s3://bucket/x/t" {
			t.Errorf("the settings are %+v", c.Settings("a.b"))
		}
	}
}

func TestADeletedTopicsLastRecordsDoNotGoToItsSuccessorsTable(t *testing.T) {
	c, _ := start(t, vfs.NewMem(), newLake())
	ensureAt := func(location string) error { _, err := c.EnsureAt("t", 1, location).Wait(t.Context()); return err }
	if err := ensureAt("/old"); err != nil {
		t.Fatal(err)
	}
	if err := c.log.Append(func(tx *wal.Tx) { tx.Add("t", 1, []byte("x")) }).Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := c.Change("t", func(t Topic) (Topic, error) { t.Deleted = true; return t, nil }).Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	if elsewhere, same := ensureAt("/new"), ensureAt("/old"); elsewhere == nil || same != nil {
		t.Errorf("elsewhere: %v; at the same place: %v", elsewhere, same)
	}
}

// https://github.com/microsoft/AzureStorageExplorer/issues/2831
func TestANameInAzureCannotEndWithADot(t *testing.T) {
	for lake, refused := range map[string]bool{"azblob://c/lake": true, "s3://b/lake": false, "/lake": false} {
		c := &Catalog{options: Options{TopicsMax: 1, Settings: func(string) config.Topic { return config.Topic{Lake: lake} }}}
		_, err := c.apply("orders.", Topic{}, func(Topic) (Topic, error) { return New(1, nil), nil }, &usage{})
		if errors.Is(err, ErrName) != refused {
			t.Errorf("%s: got %v", lake, err)
		}
	}
}
