package importer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// fileBytesMax bounds each file that the user names.
const fileBytesMax = 16 << 20

// Offsets holds the first offset to copy, by topic and partition. As in Spark,
// -2 is the earliest and -1 the latest. A topic's partitions have no gaps.
type Offsets map[string]map[int32]int64

// Topics returns the topics' names, sorted.
func (o Offsets) Topics() []string { return slices.Sorted(maps.Keys(o)) }

// ReadOffsets takes Spark's startingOffsets JSON, a file with that, a file from
// a checkpoint's offsets folder, or a checkpoint's directory. It returns what
// the user should know of how they were chosen.
func ReadOffsets(given string) (offsets Offsets, notice string, err error) {
	if text := strings.TrimSpace(given); strings.HasPrefix(text, "{") {
		offsets, err = parseOffsets(text)
		return offsets, "", err
	}
	if strings.Contains(given, ":/") {
		if _, err := os.Stat(given); err != nil {
			return nil, "", errors.New("a checkpoint must be on this machine; copy its offsets and commits folders into one directory, and name that")
		}
	}
	if info, err := os.Stat(given); err == nil && info.IsDir() {
		if given, notice, err = lastCommitted(given); err != nil {
			return nil, "", err
		}
	}
	text, err := readText(given)
	if err != nil {
		return nil, "", err
	}
	if offsets, err = parseOffsets(text); err != nil {
		return nil, "", fmt.Errorf("%s: %w", given, err)
	}
	return offsets, notice, nil
}

// lastCommitted returns the offsets file of a checkpoint's last finished batch.
// Spark writes offsets/N, with the batch's end, before it runs it, and commits/N after.
func lastCommitted(dir string) (file, notice string, err error) {
	committed, planned := lastBatch(filepath.Join(dir, "commits")), lastBatch(filepath.Join(dir, "offsets"))
	switch {
	case planned < 0:
		return "", "", fmt.Errorf("%s has no batches under offsets/; name the checkpointLocation of a Spark query", dir)
	case committed < 0:
		return "", "", fmt.Errorf("%s has no batches under commits/, so the query has finished none; import from where it was told to start", dir)
	}
	notice = fmt.Sprintf("Starting after batch %d, the last that Spark committed.", committed)
	if planned > committed {
		notice += fmt.Sprintf(" It began batch %d too: if that reached its sink, those records will be there twice.", committed+1)
	}
	return filepath.Join(dir, "offsets", strconv.FormatInt(committed, 10)), notice, nil
}

// lastBatch passes over checksums and temporary files. It is -1 if there is none.
func lastBatch(dir string) int64 {
	last := int64(-1)
	files, _ := os.ReadDir(dir) // A folder that cannot be read has none.
	for _, file := range files {
		if number, err := strconv.ParseInt(file.Name(), 10, 64); err == nil {
			last = max(last, number)
		}
	}
	return last
}

func parseOffsets(text string) (Offsets, error) {
	// A checkpoint's sources/0/0 starts with a zero byte.
	text = strings.TrimSpace(strings.TrimPrefix(text, "\x00"))
	sources := []string{text}
	if !strings.HasPrefix(text, "{") {
		lines := strings.Split(text, "\n")
		if version := strings.TrimSpace(lines[0]); version != "v1" && version != "v2" {
			return nil, errors.New(`it is neither JSON like {"orders":{"0":23,"1":-2}} nor a Spark offsets file of version v1 or v2`)
		}
		sources = lines[1:]
	}
	offsets := Offsets{}
	for _, line := range sources {
		// Other lines are the query's settings and sources other than Kafka. From
		// v2 on, a source's name and a colon come first.
		at := strings.IndexByte(line, '{')
		if at < 0 {
			continue
		}
		var source map[string]map[string]json.RawMessage
		if err := json.Unmarshal([]byte(line[at:]), &source); errors.As(err, new(*json.SyntaxError)) {
			return nil, fmt.Errorf(`its JSON is broken: %w; offsets look like {"orders":{"0":23,"1":-2}}`, err)
		} else if err != nil {
			continue
		}
		for topic, partitions := range source {
			if offsets[topic] != nil {
				return nil, fmt.Errorf("two of the query's sources read topic %q; give the offsets of one as JSON", topic)
			}
			var err error
			if offsets[topic], err = parsePartitions(partitions); err != nil {
				return nil, fmt.Errorf("topic %q: %w", topic, err)
			}
		}
	}
	if len(offsets) == 0 {
		return nil, errors.New(`it has no Kafka offsets, which look like {"orders":{"0":23,"1":-2}}`)
	}
	return offsets, nil
}

func parsePartitions(given map[string]json.RawMessage) (map[int32]int64, error) {
	partitions := map[int32]int64{}
	for number := range int32(max(1, len(given))) {
		text, ok := given[strconv.Itoa(int(number))]
		if !ok {
			return nil, fmt.Errorf("partition %d has no offset; give each partition one, or -2 for its earliest", number)
		}
		offset, err := strconv.ParseInt(string(text), 10, 64)
		if err != nil || offset < earliest {
			return nil, fmt.Errorf("partition %d: %.40s is not an offset, -2 (earliest) or -1 (latest)", number, text)
		}
		partitions[number] = offset
	}
	return partitions, nil
}

func readFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, fileBytesMax+1))
	if len(data) > fileBytesMax {
		return nil, fmt.Errorf("%s has more than %d bytes; check that it is the right file", name, fileBytesMax)
	}
	return data, err
}

// readText reads UTF-8 or, failing that, Latin-1, which is Java's default for properties.
func readText(name string) (string, error) {
	data, err := readFile(name)
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		return "", fmt.Errorf("%s is UTF-16; save it as UTF-8", name)
	}
	if data = bytes.TrimPrefix(data, []byte("\uFEFF")); utf8.Valid(data) {
		return string(data), err
	}
	runes := make([]rune, len(data))
	for i, b := range data {
		runes[i] = rune(b)
	}
	return string(runes), err
}
