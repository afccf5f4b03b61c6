package node

import "fmt"

const (
	filesMin = 256
	// filesSpare covers the standard streams, the poller, the listeners, the topic definitions,
	// the HTTP connections' reserve and a connection that is accepted only to be closed.
	filesSpare = 32
	// connectionBytes is the part of the memory that earns one door connection. A
	// connection's stacks and buffers take about a quarter of that, out of the headroom.
	connectionBytes     = 128 << 10
	kafkaConnectionsMax = 4096
)

// files is the split of the process's open-file limit. Each part keeps to its
// share, so that no crowd of clients or tables can take the WAL's.
type files struct{ wal, lakes, http, doors int }

func splitFiles(limit int, memoryBytes int64) (files, error) {
	if limit < filesMin {
		return files{}, fmt.Errorf("the process may open %d files and needs at least %d; raise the limit with `ulimit -n` or systemd's LimitNOFILE", limit, filesMin)
	}
	f := files{wal: min(limit/3, 320), lakes: min(limit/8, 1024), http: min(limit/16, 2048, max(256, int(memoryBytes/(4*connectionBytes))))}
	f.doors = min(limit-filesSpare-f.wal-f.lakes-f.http, int(memoryBytes/connectionBytes))
	return f, nil
}
