package node

import (
	"context"
	"errors"

	"lakeward/wal"
)

// lanes is what a node with its WAL in the lake keeps between terms.
type lanes struct{}

func (l *lanes) close() {}

func (n *Node) recovers(lost error) bool { return lost != nil && n.config.Cluster.InLake }

func (n *Node) awaitTerm(ctx context.Context, lost error) error { return n.beginTerm(ctx, lost) }

func (t *term) openLog(context.Context) (err error) {
	if t.config.Cluster.InLake {
		return errors.Join(errAborted, errors.New("this build cannot keep its WAL in the lake"))
	}
	o := t.options
	t.log, err = wal.Open(t.config.Data, wal.Options{FS: o.FS, MemoryBytes: t.room.memoryBytes, FilesMax: t.files.wal, Now: o.Now, Logger: o.Logger})
	t.closeLog = func(_ context.Context, stop func()) error {
		stop()
		return t.log.Close()
	}
	return err
}
