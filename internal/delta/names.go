package delta

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	logFolder     = "_delta_log"
	pointerName   = "_last_checkpoint"
	versionDigits = 20
	partDigits    = 10
)

func versionPrefix(version int64) string  { return fmt.Sprintf("%0*d", versionDigits, version) }
func commitName(version int64) string     { return versionPrefix(version) + ".json" }
func checkpointName(version int64) string { return versionPrefix(version) + ".checkpoint.parquet" }

// checkpoint is a complete classic or multi-part checkpoint.
type checkpoint struct {
	version int64
	parts   []string
}

// noCheckpoint is the start of a replay from version 0.
var noCheckpoint = checkpoint{version: -1}

// listing is what the names in a log's folder say.
type listing struct {
	last        int64        // the highest version, or -1
	checkpoints []checkpoint // newest first
	hasV2       bool         // there are checkpoints with a UUID in their name
}

// parseListing takes sorted names, and ignores versions above upTo, checksums,
// compacted logs and checkpoints that lack a part.
func parseListing(names []string, upTo int64) listing {
	found := listing{last: -1}
	partial := map[[2]int64][]string{}
	for _, name := range names {
		words := strings.Split(name, ".")
		version, ok := parseNumber(words[0], versionDigits)
		if !ok || version > upTo {
			continue
		}
		switch words = words[1:]; {
		case slices.Equal(words, []string{"json"}):
		case slices.Equal(words, []string{"checkpoint", "parquet"}):
			found.checkpoints = append(found.checkpoints, checkpoint{version, []string{name}})
		case len(words) == 3 && words[0] == "checkpoint" && (words[2] == "json" || words[2] == "parquet"):
			found.hasV2 = true
		case len(words) == 4 && words[0] == "checkpoint" && words[3] == "parquet":
			part, _ := parseNumber(words[1], partDigits)
			count, _ := parseNumber(words[2], partDigits)
			if part < 1 || part > count {
				continue
			}
			key := [2]int64{version, count}
			if partial[key] = append(partial[key], name); int64(len(partial[key])) < count {
				continue
			}
			found.checkpoints = append(found.checkpoints, checkpoint{version, partial[key]})
		default:
			continue
		}
		found.last = max(found.last, version)
	}
	slices.SortStableFunc(found.checkpoints, func(a, b checkpoint) int { return cmp.Compare(b.version, a.version) })
	return found
}

func parseNumber(text string, digits int) (int64, bool) {
	number, err := strconv.ParseUint(text, 10, 62)
	if err != nil || len(text) != digits {
		return 0, false
	}
	return int64(number), true
}

// pointer is the content of _last_checkpoint. Trino takes a "parts" key, even
// of 1, to mean multi-part names, so a single file has none.
type pointer struct {
	Version     int64 `json:"version"`
	Size        int64 `json:"size"`
	Parts       int   `json:"parts,omitzero"`
	SizeInBytes int64 `json:"sizeInBytes"`
	AddFiles    int64 `json:"numOfAddFiles"`
}

// parsePointer returns the version in _last_checkpoint, or -1 if there is none.
func parsePointer(data []byte) int64 {
	var p struct {
		Version *int64 `json:"version"`
	}
	if json.Unmarshal(data, &p) != nil || p.Version == nil {
		return -1
	}
	return max(*p.Version, -1)
}
