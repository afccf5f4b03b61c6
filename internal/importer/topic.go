package importer

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type topic struct {
	name, table string
	clusterID   string
	// id is zero before Kafka 2.8.
	id         [16]byte
	partitions []*partition
}

type partition struct {
	topic               *topic
	number              int32
	leader, leaderEpoch int32
	// cursor is the server's, as far as this process knows. Its mark is the
	// leader epoch of the offset before its position.
	cursor
	// end is where the copy stops.
	end int64
	// probed says that the source has accepted the position at least once.
	probed bool
	tally  tally
}

func (p *partition) String() string {
	return fmt.Sprintf("topic %q, partition %d", p.topic.name, p.number)
}

func (p *partition) unfinished() bool {
	return !p.probed || p.Position < p.end || p.tally.position < p.Position
}

// A cursor's source is kafka/<topic>/<cluster id>/<topic id>/<partition>.
func sourcePrefix(topic string) string { return "kafka/" + topic + "/" }

func (t *topic) clusterPrefix() string {
	return sourcePrefix(t.name) + url.PathEscape(t.clusterID) + "/"
}

// idText is the id as Kafka's tools print it.
func (t *topic) idText() string {
	if t.id == [16]byte{} {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(t.id[:])
}

// startOver is the way out when the offsets on record no longer fit.
func (t *topic) startOver() string {
	forget := "lakeward import --forget " + t.name
	if t.table != t.name {
		forget += " --table " + t.table
	}
	return "import into another table with --table, or run '" + forget + "' and start anew, which keeps the rows already copied"
}

func (t *topic) recreated() error {
	return fmt.Errorf("topic %q was deleted and created again at the source after its import began, so its offsets name other records; %s", t.name, t.startOver())
}

// cursors picks the topic's own from a table's, by partition. One without a
// topic id is from before the cluster had them.
func (t *topic) cursors(state tableState) (map[int]cursor, error) {
	own := map[int]cursor{}
	for _, c := range state.Cursors {
		rest, ok := strings.CutPrefix(c.Source, t.clusterPrefix())
		id, numberText, _ := strings.Cut(rest, "/")
		number, err := strconv.Atoi(numberText)
		if !ok || err != nil {
			continue
		}
		if id != "" && t.idText() != "" && id != t.idText() {
			return nil, t.recreated()
		}
		own[number] = c
	}
	return own, nil
}

// adopt takes over the server's cursors, which another importer or a request
// without an answer may have moved.
func (t *topic) adopt(own map[int]cursor) error {
	for _, p := range t.partitions {
		c, ok := own[int(p.number)]
		if !ok || c.Start != p.Start || c.Position < p.Position {
			return fmt.Errorf("%s: the server no longer has this import's progress: it was forgotten, or the data directory was replaced; check what table %q holds before you import again", p, t.table)
		}
		p.cursor = c
	}
	return nil
}

// refresh reads both sides' state. With extend, it also takes on new partitions
// and moves the ends to where the source is.
func (r *run) refresh(ctx context.Context, extend bool) error {
	clusterID, described, err := r.source.describe(ctx, r.topics)
	if err != nil {
		return err
	}
	// Every topic is checked before the first one leaves a trace on the server.
	plans := make([]plan, len(r.topics))
	for i, t := range r.topics {
		if err := t.identify(clusterID, described[t.name]); err != nil {
			return err
		}
		state, err := r.Server.state(ctx, t.table)
		if err != nil {
			return err
		}
		own, err := t.cursors(state)
		if err != nil {
			return err
		}
		if err := t.adopt(own); err != nil {
			return err
		}
		if extend {
			if plans[i], err = r.plan(ctx, t, len(described[t.name].Partitions), own); err != nil {
				return err
			}
		}
	}
	for i, t := range r.topics {
		if err := r.begin(ctx, t, plans[i]); err != nil {
			return err
		}
		for _, d := range described[t.name].Partitions {
			if d.Partition >= 0 && int(d.Partition) < len(t.partitions) {
				t.partitions[d.Partition].leader, t.partitions[d.Partition].leaderEpoch = d.Leader, d.LeaderEpoch
			}
		}
	}
	r.refreshed = time.Now()
	return nil
}

func (t *topic) identify(clusterID string, d kmsg.MetadataResponseTopic) error {
	begun := len(t.partitions) > 0
	switch err := kerr.ErrorForCode(d.ErrorCode); {
	case begun && clusterID != t.clusterID:
		return fmt.Errorf("the source's address now leads to cluster %q instead of %q; name the brokers of one cluster", clusterID, t.clusterID)
	case d.Topic == nil || errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.InvalidTopicException):
		// A broker that has just started may not know the topic yet.
		return passing{error: fmt.Errorf("the source has no topic %q; check its name", t.name)}
	case err != nil:
		return sourceError(fmt.Sprintf("topic %q at the source", t.name), err)
	case begun && t.id != [16]byte{} && t.id != d.TopicID:
		return t.recreated()
	}
	t.clusterID, t.id = clusterID, d.TopicID
	return nil
}
