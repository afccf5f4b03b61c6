package delta

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
)

const sidecarFolder = "_sidecars"

// sidecar names a Parquet file that holds some of a v2 checkpoint's adds and removes.
type sidecar struct {
	Path string `json:"path"`
}

// name ignores any folder in the path: a table's sidecars are always its own.
func (s *sidecar) name() string { return sidecarFolder + "/" + path.Base(decodePath(s.Path)) }

// v2Version returns the version of a checkpoint that has a UUID in its name.
func v2Version(name string) (int64, bool) {
	words := strings.Split(name, ".")
	if len(words) != 4 || words[1] != "checkpoint" || (words[3] != "json" && words[3] != "parquet") {
		return 0, false
	}
	return parseNumber(words[0], versionDigits)
}

// withV2 adds the checkpoints that have a UUID in their name, behind others of their version.
func (found listing) withV2(names []string, upTo int64) listing {
	if !found.hasV2 {
		return found
	}
	for _, name := range names {
		if version, ok := v2Version(name); ok && version <= upTo {
			found.checkpoints = append(found.checkpoints, checkpoint{version, []string{name}})
		}
	}
	slices.SortStableFunc(found.checkpoints, func(a, b checkpoint) int { return cmp.Compare(b.version, a.version) })
	return found
}

// sidecarsOf returns the names, within the log's folder, of a checkpoint's sidecars.
func (l tableLog) sidecarsOf(ctx context.Context, c checkpoint) (names []string, _ error) {
	for _, part := range c.parts {
		_, err := l.scanFile(ctx, part, []string{"sidecar"}, func(a action) error {
			names = append(names, a.Sidecar.name())
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}

// scanJSON is scan for a checkpoint that has an action on each line.
func (r *checkpointReader) scanJSON(ctx context.Context, visit func(action) error) error {
	decoder := json.NewDecoder(bufio.NewReaderSize(io.NewSectionReader(r, 0, r.object.Size()), 1<<20))
	for ended := false; ctx.Err() == nil; {
		var a action
		err := r.guarded(func() error {
			err := decoder.Decode(&a)
			if ended = errors.Is(err, io.EOF); ended {
				return nil
			}
			return cmp.Or(err, a.validate())
		})
		if a = a.only(r.columns); err == nil && a != (action{}) {
			err = visit(a)
		}
		if err != nil || ended {
			return err
		}
	}
	return ctx.Err()
}

// only returns what a reader of these columns would see of the action.
func (a action) only(columns []string) action {
	return action{
		Txn: ifWanted(a.Txn, "txn", columns), Add: ifWanted(a.Add, "add", columns), Remove: ifWanted(a.Remove, "remove", columns),
		Metadata: ifWanted(a.Metadata, "metaData", columns), Protocol: ifWanted(a.Protocol, "protocol", columns),
		Domain: ifWanted(a.Domain, "domainMetadata", columns), Sidecar: ifWanted(a.Sidecar, "sidecar", columns),
	}
}

func ifWanted[T any](value *T, column string, columns []string) *T {
	if !slices.Contains(columns, column) {
		return nil
	}
	return value
}
