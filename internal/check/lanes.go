package check

import (
	"context"
	"strconv"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize"

	"lakeward/internal/cluster/lane"
	"lakeward/internal/config"
	"lakeward/internal/store/lakes"
)

// Lanes verifies the WALs that lie in the lake, if there are any.
func Lanes(ctx context.Context, c *config.Config, report func(Finding)) {
	lake := lakes.Open(c.Defaults.Lake)
	found, err := lane.Survey(ctx, lake)
	// A lake that cannot be listed has been reported. That matters here only if the WAL is in it.
	if err != nil && len(found) == 0 && (c.Cluster.InLake || lane.Marked(vfs.Default, c.Data)) {
		about{"lane", "", report}.say(Problem, "%v", err)
	}
	for _, s := range found {
		subject := about{"lane", strconv.Itoa(s.Number), report}
		pending := humanize.IBytes(uint64(s.BacklogBytes))
		switch verifyErr := lane.Verify(ctx, lake, s.Number); {
		case verifyErr != nil:
			subject.say(Problem, "%v", verifyErr)
		case err != nil:
			subject.say(OK, "its snapshot and segments are whole")
		case s.BacklogBytes == 0:
			subject.say(OK, "its snapshot and segments are whole; nothing is pending")
		case c.Cluster.InLake:
			subject.say(OK, "its snapshot and segments are whole; %s pending", pending)
		default:
			subject.say(Note, "its snapshot and segments are whole; %s pending, which a server with disk durability does not commit; unless another is at it, %s", pending, lane.DrainAdvice)
		}
	}
}
