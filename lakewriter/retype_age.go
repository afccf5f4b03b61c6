package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/sync/errgroup"

	"lakeward/internal/delta"
)

// checkAgedOutputs looks for the files that are old enough for another program's vacuum. A large
// table may never be rewritten in less time, and its commit removes the only other copy of their rows.
func (r *retyping) checkAgedOutputs(ctx context.Context) error {
	t := r.table
	young := t.now().Round(0).Add(-delta.UncommittedAgeMax(r.snapshot.Properties()))
	// No look would help against the sweep of another lane, which may be deleting at this moment.
	ageMax := orphanAge(r.snapshot.Retention()) / 4 * 3
	if t.cluster != nil && slices.ContainsFunc(r.done, func(w rewritten) bool { return t.now().Round(0).Sub(w.begun) > ageMax }) {
		return fmt.Errorf("rewriting the table took over %v, after which another node may take the new files for orphans, so nothing is changed; "+
			"raise delta.deletedFileRetentionDuration, and repeat the repair", ageMax)
	}
	looks, ctx := errgroup.WithContext(ctx)
	looks.SetLimit(fetchesAtOnce)
	for _, group := range r.done {
		if group.begun.After(young) {
			continue
		}
		for _, file := range group.outputs {
			looks.Go(func() error {
				object, err := t.store.Open(ctx, t.name+"/"+file.Path)
				if errors.Is(err, fs.ErrNotExist) {
					return fmt.Errorf("the rewritten file %s was deleted before its commit, so nothing is changed; "+
						"run no VACUUM meanwhile or raise delta.deletedFileRetentionDuration, and repeat the repair", file.Path)
				} else if err != nil {
					return err
				}
				return object.Close()
			})
		}
	}
	return looks.Wait()
}
