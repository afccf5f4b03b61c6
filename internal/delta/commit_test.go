package delta

import (
	"context"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"lakeward/internal/store"
)

func TestCreateAndAppend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLake(t)
		table := l.open()
		if table.Version() != -1 || table.ID() != "" || table.Schema() != nil || table.Txn(testSource) != NoTxn {
			t.Fatalf("an absent table is %+v", table.now)
		}
		r := next(table, "a b:50%+/é")
		r.To, r.Note, r.Properties = 0, "a <note>", map[string]string{"owner": "us"}
		l.land(table, r)
		equal(t, "version 0", strings.Split(l.read(commitName(0)), "\n")[1:], []string{
			plainProtocol,
			`{"metaData":{"id":"` + testID + `","format":{"provider":"parquet","options":{}},"schemaString":` +
				quote(`{"type":"struct","fields":[`+idField+`]}`) + `,"partitionColumns":[],` +
				`"configuration":{"delta.checkpointInterval":"100","owner":"us"},"createdTime":946684800000}}`,
			`{"txn":{"appId":"wal/orders","version":0,"lastUpdated":946684800000}}`,
			`{"add":{"path":"a%20b%3A50%25+/%C3%A9","partitionValues":{},"size":1,"modificationTime":946684800000,` +
				`"dataChange":true,"stats":"{\"numRecords\":10}"}}`,
			"",
		})
		record, err := ReadCommit(t.Context(), l, testDir, 0)
		must(t, err)
		equal(t, "record", record, CommitRecord{
			map[string]int64{testSource: 0}, map[string]string{testSource: "a <note>"}, testID, time.Now(), 0, 0,
		})
		_, err = ReadCommit(t.Context(), l, testDir, 1)
		wantError(t, err, fs.ErrNotExist, testDir)

		schema := table.Schema()
		first, second, other := next(table, "b"), next(table), next(table, "c")
		second.From, second.To = first.To, 25
		other.Source, other.From = "other", NoTxn
		l.land(table, first, second, other)
		equal(t, "txn actions", strings.Count(l.read(commitName(1)), `{"txn"`), 2)
		equal(t, "same schema pointer", table.Schema() == schema, true)

		l = l.afterPowerLoss()
		equal(t, "txn", l.open().Txn(testSource), 25)
		equal(t, "files", l.paths(), []string{"a b:50%+/é", "b", "c"})
	})
}

// The txn never falls: https://github.com/apache/iceberg/issues/17340
func TestRangesThatAreRefused(t *testing.T) {
	adding := func(fields ...Field) func(*Range) {
		return func(r *Range) { r.Schema = structOf(append(fields, idSchema.Fields...)...) }
	}
	for text, spoil := range map[string]func(*Range){
		"txn is 9; go on":          func(r *Range) { r.From, r.To = NoTxn, 14 },
		"txn is 9":                 func(r *Range) { r.From, r.To = 5, 20 },
		"txn is -1":                func(r *Range) { r.Source, r.From = "new", 0 },
		"must move forwards":       func(r *Range) { r.To = r.From },
		"not another":              func(r *Range) { r.TableID = "another" },
		"created the table first":  func(r *Range) { r.TableID, r.Base = "another", nil },
		"needs a source":           func(r *Range) { r.Source = "" },
		"must be UTF-8":            func(r *Range) { r.Note = "\xff" },
		"a path inside the table":  func(r *Range) { r.Files[0].Path = "../f" },
		"long cannot be read as":   func(r *Range) { r.Schema = structOf(nullable("id", stringType)) },
		`"id" is gone`:             func(r *Range) { r.Schema = structOf(nullable("x", longType)) },
		`"x" may not be null`:      adding(Field{Name: "x", Type: longType}),
		"same name, ignoring case": adding(nullable("ID", longType)),
		`column name "a b"`:        adding(nullable("s", arrayOf(structOf(nullable("a b", longType))))),
		"at least one field":       adding(nullable("s", structOf())),
		`type "geometry"`:          adding(nullable("v", &Type{Name: "geometry"})),
	} {
		t.Run(text, func(t *testing.T) {
			l := newLake(t)
			table := l.grow(l.open(), 1)
			r := next(table, "f")
			spoil(&r)
			wantError(t, l.fail(table, Conflict, r), nil, text)
			equal(t, "log", l.names(), []string{commitName(0)})
			l.grow(table, 1)
		})
	}

	l := newLake(t)
	table := l.grow(l.open(), 1)
	first, second := next(table), next(table)
	first.Note, second.Note, second.From, second.To = "one", "two", first.To, first.To+1
	wantError(t, l.fail(table, Conflict, first, second), nil, "already has a note")
	wantError(t, l.fail(table, Conflict), nil, "at least one range")
	l.drop()
	first.From = NoTxn
	wantError(t, l.fail(l.open(), Conflict, first), ErrChanged, "is gone")
}

func TestLostRace(t *testing.T) {
	const extra = `,{"name":"x","type":"long","nullable":true,"metadata":{}}`
	for name, test := range map[string]struct {
		winner   string
		evolves  bool
		conflict string
	}{
		"append":             {winner: addLine("theirs")},
		"remove":             {winner: `{"remove":{"path":"f0","dataChange":true}}`},
		"unknown action":     {winner: `{"future":{}}` + "\n" + `{"commitInfo":{"timestamp":"x","operationParameters":{"a":[1]}}}`},
		"another txn":        {winner: `{"txn":{"appId":"theirs","version":3}}`},
		"our txn":            {winner: `{"txn":{"appId":"wal/orders","version":12}}`, conflict: "txn is 12"},
		"new column":         {winner: metadataLine(idField+extra, "")},
		"both add":           {winner: metadataLine(idField+extra, ""), evolves: true, conflict: "has changed since"},
		"both add the same":  {winner: metadataLine(idField+strings.Replace(extra, `"x"`, `"y"`, 1), ""), evolves: true},
		"same but for a key": {winner: metadataLine(idField+`,{"name":"y","type":"long","nullable":true,"metadata":{"key":"Y"}}`, ""), evolves: true, conflict: "has changed since"},
		"new type":           {winner: metadataLine(strings.Replace(idField, "long", "double", 1), ""), conflict: "no longer fit"},
		"not null":           {winner: metadataLine(strings.Replace(idField, "true", "false", 1), ""), conflict: "may not be null"},
		"constraint":         {winner: metadataLine(idField, `"delta.constraints.c":"crc32(id) > 0"`), conflict: `not held to the CHECK constraint "c"`},
		"new id":             {winner: strings.Replace(metadataLine(idField, ""), testID, "new", 1), conflict: "changes its id"},
		"new protocol":       {winner: `{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["icebergCompatV2"]}}`, conflict: "icebergCompatV2"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			table := l.grow(l.open(), 1)
			r := next(table, "ours")
			if test.evolves {
				r.Schema = structOf(nullable("id", longType), nullable("y", longType))
			}
			// The commit that matters is not the last one.
			l.beforeNextPut(func() {
				l.write(commitName(1), test.winner)
				l.write(commitName(2), addLine("later"))
			})
			if test.conflict != "" {
				wantError(t, l.fail(table, Conflict, r), nil, test.conflict)
				equal(t, "commits", len(l.names()), 3)
				return
			}
			l.land(table, r)
			equal(t, "version", table.Version(), 3)
		})
	}
}

func TestEvolvingKeepsOthersMetadata(t *testing.T) {
	const commented = `{"name":"id","type":"long","nullable":true,"metadata":{"big":9007199254740993}}`
	theirs := func(fields string) string {
		return strings.Replace(metadataLine(fields, `"k":"v"`), `"format"`, `"name":"n","description":"d","createdTime":5,"format"`, 1)
	}
	l := newLake(t)
	table := l.grow(l.open(), 1)
	r := next(table, "f")
	r.Schema = structOf(nullable("new", longType), nullable("id", longType))
	l.write(commitName(1), theirs(commented))
	l.land(table, r)

	want, err := parseCommit([]byte(theirs(strings.Replace(idField, "id", "new", 1) + "," + commented)))
	must(t, err)
	equal(t, "metaData", l.open().now.metadata, want.actions[0].Metadata)
	equal(t, "schema", table.Schema().String(), "struct<new:long,id:long>")
}

func TestEndlessRacesEnd(t *testing.T) {
	l := newLake(t)
	table := l.grow(l.open(), 1)
	l.onPut = func(_ string, put func() error) error {
		l.write(commitName(table.Version()+1), addLine("theirs"))
		return put()
	}
	wantError(t, l.fail(table, Failed, next(table, "f")), nil, "times in a row")
}

func TestRacingWriters(t *testing.T) {
	const writers, commits = 4, 8
	l := newLake(t)
	var group sync.WaitGroup
	for writer := range writers {
		table := l.open()
		group.Go(func() {
			for i := range int64(commits) {
				outcome, err := table.Commit(t.Context(), Range{
					Source: fmt.Sprint(writer), From: i - 1, To: i, TableID: testID, Base: table.Schema(), Schema: idSchema,
					Files: []File{{Path: fmt.Sprint(writer, "-", i), Size: 1}},
				})
				if outcome != Landed {
					t.Errorf("writer %d: %v, %v", writer, outcome, err)
				}
			}
		})
	}
	group.Wait()
	equal(t, "files", len(l.paths()), writers*commits)
	equal(t, "commits", len(l.names()), writers*commits)
}

func TestFailedPuts(t *testing.T) {
	run := func(name string, test func(*testing.T, *lake, *Table, Range)) {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := newLake(t)
				table := l.grow(l.open(), 1)
				test(t, l, table, next(table, "ours"))
				l = l.afterPowerLoss()
				equal(t, "log", l.names(), []string{commitName(0), commitName(1)})
				equal(t, "files", l.paths(), []string{"f0", "ours"})
			})
		})
	}
	// https://github.com/aws/aws-sdk-java-v2/issues/6580
	run("a silent retry answers that it exists", func(_ *testing.T, l *lake, table *Table, r Range) {
		l.onPut = func(_ string, put func() error) error {
			_ = put()
			return put()
		}
		l.land(table, r)
	})
	run("visible but not synced", func(t *testing.T, l *lake, table *Table, r Range) {
		l.onPut = func(name string, put func() error) error {
			must(t, put())
			content := l.read(commitName(1))
			must(t, l.Delete(t.Context(), name))
			l.writeUnsynced(commitName(1), content)
			return errStore
		}
		l.land(table, r)
	})
	run("cancelled after it was stored", func(t *testing.T, l *lake, table *Table, r Range) {
		ctx, cancel := context.WithCancel(t.Context())
		l.onPut = func(_ string, put func() error) error {
			must(t, put())
			cancel()
			return ctx.Err()
		}
		_, err := table.Commit(ctx, r)
		must(t, err)
	})
	// https://github.com/delta-io/delta-rs/issues/268
	run("lands during the retry", func(t *testing.T, l *lake, table *Table, r Range) {
		l.onPut = func(_ string, late func() error) error {
			l.beforeNextPut(func() { must(t, late()) })
			return errStore
		}
		l.land(table, r)
	})
	run("lands after the writer gave up and started again", func(t *testing.T, l *lake, table *Table, r Range) {
		var late func() error
		l.onPut = func(name string, put func() error) error {
			equal(t, "name", name, l.log().path(commitName(1)))
			late = put
			return errStore
		}
		wantError(t, l.fail(table, Unknown, r), errStore, "may or may not")
		l.beforeNextPut(func() { must(t, late()) })
		wantError(t, l.fail(l.open(), Conflict, r), nil, "txn is 19")
	})
	run("is certain to have failed only if no attempt was sent", func(t *testing.T, l *lake, table *Table, r Range) {
		answer := store.ErrNotSent
		l.onPut = func(string, func() error) (err error) {
			err, answer = answer, store.ErrNotSent
			return err
		}
		wantError(t, l.fail(table, Failed, r), store.ErrNotSent, testDir)
		answer = errStore
		wantError(t, l.fail(table, Unknown, r), nil, "may or may not")
		l.onPut = nil
		l.land(table, r)
	})
	run("was stored, and a silent retry was not sent", func(t *testing.T, l *lake, table *Table, r Range) {
		l.onPut = func(_ string, put func() error) error {
			must(t, put())
			return store.ErrNotSent
		}
		l.land(table, r)
	})
	run("cannot be read back", func(t *testing.T, l *lake, table *Table, r Range) {
		l.onPut = func(_ string, put func() error) error {
			_ = put()
			l.onGet = func(string) error { return errStore }
			return fs.ErrExist
		}
		wantError(t, l.fail(table, Unknown, r), errStore, "version 1")
		wantError(t, l.fail(table, Failed, r), errStore, testDir)
	})
}

func TestOthersCommitsAreSettled(t *testing.T) {
	l := newLake(t)
	table := l.grow(l.open(), 1)
	l.writeUnsynced(commitName(1), addLine("a"))
	l.grow(table, 1)
	l.writeUnsynced(commitName(3), addLine("b"))
	must(t, SettleCommit(t.Context(), l, testDir, 3))
	equal(t, "files", l.afterPowerLoss().paths(), []string{"f0", "a", "f1", "b"})
}

func TestChangedHistory(t *testing.T) {
	for name, change := range map[string]func(*lake){
		"dropped":     (*lake).drop,
		"rolled back": func(l *lake) { l.deleteCommits(2, 2) },
		"rolled back over another's commit": func(l *lake) {
			l.deleteCommits(0, 2)
			l.write(commitName(0), plainProtocol, metadataLine(idField, ""), `{"txn":{"appId":"wal/orders","version":29}}`)
		},
		"overwritten": func(l *lake) { l.write(commitName(2), addLine("theirs")) },
		"replaced and cleaned up": func(l *lake) {
			l.drop()
			table := l.open()
			r := next(table)
			r.TableID = "another"
			l.land(table, r)
			l.checkpoint(l.grow(table, 4).Version())
			l.deleteCommits(0, 3)
		},
		"rolled back, grown and cleaned up": func(l *lake) {
			l.write(commitName(2), addLine("a"))
			l.write(commitName(3), addLine("b"))
			l.checkpoint(3)
			l.deleteCommits(0, 2)
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			table := l.grow(l.open(), 3)
			change(l)
			before := l.names()
			wantError(t, table.Refresh(t.Context()), ErrChanged, `table "orders"`)
			wantError(t, l.fail(table, Conflict, next(table, "f")), ErrChanged, "dropped, replaced or rolled back")
			equal(t, "log", l.names(), before)
		})
	}

	t.Run("dropped just before the put", func(t *testing.T) {
		l := newLake(t)
		table := l.grow(l.open(), 3)
		l.beforeNextPut(l.drop)
		wantError(t, l.fail(table, Unknown, next(table, "f")), nil, "vanished")
		wantError(t, table.Refresh(t.Context()), ErrChanged, "version 0 is missing")
	})
}

func TestCommitAfterLogCleanUp(t *testing.T) {
	for name, firstDeleted := range map[string]int64{"oldest first": 0, "our version left behind": 2} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			table := l.grow(l.open(), 2)
			schema := table.Schema()
			for version := int64(2); version <= 4; version++ {
				l.write(commitName(version), addLine(fmt.Sprint(version)))
			}
			l.checkpoint(4)
			l.deleteCommits(firstDeleted, 3)
			l.land(table, next(table, "ours"))
			equal(t, "version", table.Version(), 5)
			equal(t, "same schema pointer", table.Schema() == schema, true)
			equal(t, "files", l.paths(), []string{"f0", "f1", "2", "3", "4", "ours"})
		})
	}
}

func TestDamagedLog(t *testing.T) {
	for text, damage := range map[string]func(*lake){
		"version 1 is missing": func(l *lake) { l.deleteCommits(1, 1) },
		"version 0 is missing": func(l *lake) { l.deleteCommits(0, 0) },
		"it is empty":          func(l *lake) { l.write(commitName(2)) },
		"action 2":             func(l *lake) { l.write(commitName(2), addLine("a"), addLine("b")[:20]) },
		"has no path":          func(l *lake) { l.write(commitName(2), addLine("")) },
		"no protocol":          func(l *lake) { l.write(commitName(0), metadataLine(idField, "")) },
		"a type is missing":    func(l *lake) { l.write(commitName(2), metadataLine(`{"name":"a"}`, "")) },
	} {
		t.Run(text, func(t *testing.T) {
			l := newLake(t)
			l.grow(l.open(), 3)
			damage(l)
			_, err := Open(t.Context(), l, testDir)
			wantError(t, err, ErrDamaged, text)
		})
	}
}

func FuzzCommit(f *testing.F) {
	f.Add([]byte(plainProtocol + "\n" + metadataLine(idField, `"a":null`) + "\n" + addLine("a%2")))
	f.Add([]byte(`{"commitInfo":7,"remove":{"path":"a","deletionVector":{"offset":1}},"txn":{"appId":"a"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := parseCommit(data)
		if err != nil {
			return
		}
		new(fileChanges).record(c)
		s := newSnapshot()
		if s.advance(c); s.checkWritable() == nil {
			r := Range{Source: "s", From: s.txn("s"), To: s.txn("s") + 1, TableID: s.id(), Base: s.schema, Schema: idSchema}
			_, _ = s.prepare([]Range{r}, time.Now())
		}
		encoded, err := c.encode()
		must(t, err)
		again, err := parseCommit(encoded)
		must(t, err)
		equal(t, "actions", again.actions, c.actions)
	})
}
