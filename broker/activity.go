package broker

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"lakeward/internal/activity"
)

// Through names the door that a new stream came by, for the status page.
func (s *Stream) Through(door string) *Stream {
	s.door = door
	return s
}

// NoteRefusal tells the status page of records that a door has refused. It leaves
// out a refusal that the door only passes on from this stream.
func (s *Stream) NoteRefusal(topic, client string, err error) {
	if s.noted == nil || !errors.Is(err, s.noted) {
		s.noteRefusal(topic, client, err)
	}
	s.noted = nil
}

func (s *Stream) sender(client string) activity.Sender {
	return activity.Sender{Door: s.door, User: s.header.Principal, Client: client}
}

func (s *Stream) noteOutcome(now time.Time, r *Request, items []item) {
	for i := range items {
		if it := &items[i]; !it.stored() {
			s.noteRefusal(r.Batches[i].Topic, r.Client, it.Err)
		} else if !it.repeat {
			s.broker.arrivals.Accept(now, &s.counted, s.sender(r.Client), it.topic, it.batch.Count, it.size)
		}
	}
}

// noteRefusal leaves out what is routine, or says nothing about this topic.
func (s *Stream) noteRefusal(topic, client string, err error) {
	s.noted = err
	reason := reasonOf(err)
	switch {
	case topic == "", reason == "withheld", reason == "cursor_moved", errors.Is(err, ErrOutcomeUnknown):
	case reason == "topic_quota" && !strings.Contains(err.Error(), strconv.Quote(topic)):
		// It names another topic of the request, which this one's readers may not know of.
	default:
		s.broker.arrivals.Refuse(time.Now(), &s.counted, s.sender(client), topic, reason, err.Error())
	}
}

// Activity reports what has come in the last minutes, and how full the budgets are.
func (b *Broker) Activity(q activity.Query) activity.Doors {
	d := b.arrivals.Report(q, time.Now())
	for _, topic := range b.topics.Topics() {
		if q.Covers(topic.Name) {
			in, extent := d.Topics[topic.Name], b.log.Extent(topic.Name)
			in.Exists, in.HeldBytes, in.QuotaBytes = true, b.log.HeldBytes(topic.Name), b.options.Settings(topic.Name).QuotaBytes
			in.BacklogBytes = extent.EndPosition - extent.StartPosition + in.HeldBytes
			d.Topics[topic.Name] = in
		}
	}
	_, backlogBytes := b.log.Backlog("")
	d.Budgets = []activity.Budget{
		{Name: "WAL backlog", UsedBytes: backlogBytes, LimitBytes: b.options.DiskBytes},
		{Name: "Request memory", UsedBytes: b.memory.UsedBytes(), LimitBytes: b.memory.LimitBytes()},
	}
	if disk := b.disk.Usage(); disk.CapacityBytes > 0 {
		d.Budgets = append(d.Budgets, activity.Budget{Name: "Data disk", UsedBytes: disk.CapacityBytes - disk.FreeBytes, LimitBytes: disk.CapacityBytes})
	}
	return d
}
