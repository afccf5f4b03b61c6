//go:build interop && linux

package peers

import (
	"time"

	"lakeward/internal/bench"
)

// measureMemory has servers that have seen no other load, and both sides commit once a second.
func measureMemory(s *sitting) {
	j := s.newJob(events).at(loadedRate, s.duration(10))
	s.contest(idleCase, contender{lakeward, func() run { return s.idle(j) }})
	contenders := []contender{s.onLakeward(lakeward, j, tuning{}), s.onSpark(kafkaSpark, j, pace{every: time.Second})}
	s.warm(contenders...)
	s.contest(loadedCase, contenders...)
}

// idle starts a server of its own, has it commit a few rows, and leaves it alone for a while.
func (s *sitting) idle(j job) run {
	server, err := bench.StartServer(s.Context(), bench.ServerConfig{Executable: s.executable, Dir: s.TempDir()})
	must(s, err)
	defer server.Kill()
	j.Topic = "idle"
	_, err = server.Measure(s.Context(), j.first())
	must(s, err)
	time.Sleep(s.duration(2))
	resident := s.usage(server.PID()).ResidentBytes
	s.weigh(server.Lake+"/"+j.Topic, firstRows)
	return run{Rows: firstRows, ResidentBytes: resident}
}
