//go:build interop && linux

package peers

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"lakeward/internal/bench"
)

// tuning is how a run's topic and table differ from Lakeward's defaults.
type tuning struct{ commitInterval, checkpointInterval, retentionBytes string }

// onLakeward measures from the first send to the last commit.
func (s *sitting) onLakeward(name string, j job, tuned tuning) contender {
	return contender{name, func() run {
		server := s.lakeward()
		t, table := s.createTable(j, tuned)
		j.Topic = t.name
		earlier := s.readLog(table)

		// Measure connects before it starts its own clocks, so only the bystanders are taken from here.
		m := s.startMeter(server.PID())
		result, err := server.Measure(s.Context(), j.Load)
		must(s, err)
		bystanders, log := m.stop().BystanderCores, s.readLog(table)
		return run{
			Rows: result.Rows, Requests: result.Requests, WireBytes: result.WireBytes,
			Seconds: result.Seconds, AcknowledgedSeconds: result.AcknowledgedSeconds,
			CPUSeconds: result.ServerCPUSeconds, BystanderCores: bystanders, ResidentBytes: result.ServerPeakBytes,
			AcknowledgedMillis: percentilesOf(result.Acknowledgement), CommittedMillis: percentilesOf(result.SendToCommit),
			Commits: result.Commits, Checkpoints: log.Checkpoints, Compactions: log.Compactions,
			AppendedBytes: log.AppendedBytes - earlier.AppendedBytes,
			LiveBytes:     s.dropTable(t, table, firstRows+result.Rows),
		}
	}}
}

// onPausedLakeward measures acknowledgements while the table takes nothing, and then lets it catch up.
func (s *sitting) onPausedLakeward(j job) contender {
	return contender{lakewardPaused, func() run {
		server := s.lakeward()
		t, table := s.createTable(j, tuning{})
		j.Topic = t.name
		s.command(t, "pause")
		r := s.send(server.KafkaAddress, j.Load, server.PID())
		s.weigh(table, firstRows)

		watcher, err := bench.WatchTable(s.Context(), server.Lake, t.name)
		must(s, err)
		defer watcher.Close()
		s.command(t, "resume")
		_, err = watcher.Wait(s.Context(), func(c bench.Commit) bool { return c.Txn >= int64(firstRows+r.Rows) })
		must(s, err)
		s.dropTable(t, table, firstRows+r.Rows)
		return r
	}}
}

func (s *sitting) createTable(j job, tuned tuning) (t topic, table string) {
	server, configs := s.lakeward(), map[string]string{}
	if tuned.commitInterval != "" {
		configs["lakeward.commit.interval"] = tuned.commitInterval
	}
	if tuned.retentionBytes != "" {
		configs["retention.bytes"] = tuned.retentionBytes
	}
	t = s.createTopic(server.KafkaAddress, j.Partitions, configs)
	j.Topic, table = t.name, filepath.Join(server.Lake, t.name)
	_, err := server.Measure(s.Context(), j.first())
	must(s, err)
	if tuned.checkpointInterval != "" {
		s.ask("set_property", table, "delta.checkpointInterval", tuned.checkpointInterval)
	}
	return t, table
}

// dropTable deletes the topic, checks the table and returns its size.
func (s *sitting) dropTable(t topic, table string, rows int) int64 {
	s.deleteTopic(t)
	s.settle()
	size := s.weigh(table, rows)
	// A merge that is under way may still add a file.
	for start := time.Now(); os.RemoveAll(table) != nil; time.Sleep(100 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			must(s, os.RemoveAll(table))
		}
	}
	return size
}

func (s *sitting) command(t topic, verb string) {
	request, err := http.NewRequestWithContext(s.Context(), http.MethodPost, s.lakeward().HTTPURL+"/v1/tables/"+t.name+"/"+verb, nil)
	must(s, err)
	response, err := http.DefaultClient.Do(request)
	must(s, err)
	must(s, response.Body.Close())
	if response.StatusCode != http.StatusNoContent {
		s.Fatalf("%s: %s", request.URL, response.Status)
	}
}

// readLog fills in what a table's log says of its appends and its upkeep.
func (s *sitting) readLog(table string) (r run) {
	files, err := filepath.Glob(filepath.Join(table, "_delta_log", "[0-9]*"))
	must(s, err)
	for _, path := range files {
		if strings.HasSuffix(path, ".checkpoint.parquet") {
			r.Checkpoints++
		}
		if filepath.Ext(path) != ".json" {
			continue
		}
		text, err := os.ReadFile(path)
		must(s, err)
		for actions := json.NewDecoder(strings.NewReader(string(text))); ; {
			var action struct {
				CommitInfo struct{ Operation string }
				Add        struct {
					Size       int64
					DataChange bool
				}
			}
			err := actions.Decode(&action)
			if errors.Is(err, io.EOF) {
				break
			}
			must(s, err)
			if action.CommitInfo.Operation == "OPTIMIZE" {
				r.Compactions++
			} else if action.Add.DataChange {
				r.AppendedBytes += action.Add.Size
			}
		}
	}
	return r
}
