package activity

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

var epoch = time.Unix(1_800_000_000, 0)

func TestSeriesAgreesWithAPlainMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var s Series
	now, model := epoch, map[int64]float32{}
	for range 3000 {
		now = now.Add(Step * time.Duration([]int{0, 0, 1, 1, 2, 30, Steps, Steps + 1, 200}[random.IntN(9)]))
		s.Add(now, 1)
		model[stepOf(now)]++
		asked := now.Add(Step * time.Duration(random.IntN(70)))
		got := s.Values(asked)
		if got == nil {
			got = make([]float32, Steps)
		}
		for i, value := range got {
			if want := model[stepOf(asked)-Steps+int64(i)]; value != want {
				t.Fatalf("step %d has %v, not %v", i, value, want)
			}
		}
	}
}

func TestStreamsCountOnceAndThenLapse(t *testing.T) {
	a, from := NewArrivals(func(string) bool { return true }), Sender{Door: "Kafka", Client: "c"}
	streams := make([]Stream, 2048)
	for second := range 50 {
		for i := range streams {
			a.Accept(epoch.Add(time.Duration(second)*time.Second), &streams[i], from, "t", 2, 10)
		}
	}
	flows := func(after time.Duration) []Flow {
		return a.Report(Query{Now: epoch.Add(after)}, epoch.Add(after)).Flows
	}
	if f := flows(50 * time.Second); len(f) != 1 || f[0].Streams != 2048 || f[0].RecordsPerSecond != 4096 {
		t.Errorf("while they send: %+v", f)
	}
	if f := flows(2 * time.Minute); len(f) != 1 || f[0].Streams != 0 || f[0].RecordsPerSecond != 0 {
		t.Errorf("a minute later: %+v", f)
	}
	if f := flows(time.Hour); len(f) != 0 {
		t.Errorf("an hour later: %+v", f)
	}
}

func TestARefusalLapsesWhileItsClientGoesOn(t *testing.T) {
	a, from := NewArrivals(func(string) bool { return true }), Sender{Door: "Kafka", Client: "c"}
	a.Refuse(epoch, new(Stream), from, "t", "moving", "")
	for i, want := range []int64{1, 1, 0} {
		now := epoch.Add(time.Duration(i) * window)
		a.Accept(now, new(Stream), from, "t", 1, 1)
		if f := a.Report(Query{Now: now}, now).Flows; len(f) != 1 || f[0].Refused != want {
			t.Errorf("in window %d: %+v", i, f)
		}
	}
}

func TestArrivalsAreBounded(t *testing.T) {
	a, long := NewArrivals(func(topic string) bool { return topic == "t" }), strings.Repeat("é", 2000)
	for i := range 2 * flowsMax {
		from := Sender{Door: "MQTT", Client: fmt.Sprint(i, long)}
		a.Accept(epoch, new(Stream), from, "t", 1, 1)
		a.Refuse(epoch, new(Stream), from, "t", fmt.Sprint(i%9), long)
		a.Refuse(epoch, new(Stream), from, from.Client, "topic_name", long)
	}
	d := a.Report(Query{Now: epoch.Add(Step)}, epoch)
	in := d.Topics["t"]
	if len(d.Flows) != flowsMax+1 || len(d.Topics) != strangersMax+1 || len(in.Refusals) != refusalsMax || len(in.Refusals[0].Message) > messageBytesMax+len("…") {
		t.Errorf("%d flows, %d names, and the refusals %+v", len(d.Flows), len(d.Topics), in.Refusals)
	}
	if got := in.Received[Steps-1]; got != 2*flowsMax {
		t.Errorf("only %v records were counted", got)
	}
}

func TestCommitsAreBoundedAndForgetValues(t *testing.T) {
	var c Commits
	for i := range 100 {
		var s Samples
		s.Note(int64(i), fmt.Sprint("reason ", i), make([]byte, 1000))
		c.Note(Commit{Version: int64(i), Time: epoch.Add(time.Duration(i)), Rejected: 1}, s)
	}
	o := c.Report(Query{Table: "t", Now: epoch})
	if len(o.Commits) != commitsMax || o.Commits[0].Version != 99 || len(o.Rejections) != rejectionsMax || o.Rejections[0].Offset != 99 || len(o.Rejections[0].Value) != valueBytesMax+len("…") {
		t.Errorf("got %+v", o)
	}
	if o = c.Report(Query{Table: "t", Now: epoch.Add(2 * valueAgeMax)}); o.Rejections[0].Value != "" {
		t.Error("an old record's value is still shown")
	}
}

func BenchmarkAccept(b *testing.B) {
	a, from := NewArrivals(func(string) bool { return true }), Sender{Door: "Kafka", Client: "producer-1"}
	var s Stream
	for b.Loop() {
		a.Accept(epoch, &s, from, "orders", 1, 100)
	}
}
