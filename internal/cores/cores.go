package cores

import (
	"os"
	"runtime"
)

// spare is one for the acknowledgement path and one for compaction.
const spare = 2

var count = runtime.GOMAXPROCS(0)

// Count is the number of cores that the process was given at its start.
func Count() int { return count }

// AddSpareThreads lets Go run more goroutines at once than there are cores, unless
// GOMAXPROCS is set. While decoders occupy every thread, Go polls the network and
// switches goroutines only every 10 ms, and an acknowledgement would wait for that
// several times. The kernel lets a thread that wakes up run at once.
func AddSpareThreads() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(count + spare)
	}
}
