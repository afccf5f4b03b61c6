package object

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestScrub(t *testing.T) {
	const text = "Put \"https://name:secret@host/c/a%3F?sv=1&sig=secret\": EOF\n\tsee http://host/help"
	if got := scrub(text); got != `Put "https://host/c/a%3F": EOF see http://host/help` {
		t.Errorf("got %s", got)
	}
}

func FuzzExtent(f *testing.F) {
	for _, header := range []string{"", "bytes 0-9/10", "bytes 5-9/*", "bytes */10", "bytes -1-2/-3"} {
		f.Add(header, int64(-1))
	}
	f.Fuzz(func(t *testing.T, header string, length int64) {
		offset, sizeBytes, err := Content{Range: header, Length: length}.extent()
		if err == nil && (offset < 0 || sizeBytes < 0 || strings.HasSuffix(header, "*")) {
			t.Errorf("%q gives offset %d and size %d", header, offset, sizeBytes)
		}
	})
}

func TestTheRetriesOfAThrottledWriteOutlastASecond(t *testing.T) {
	var least time.Duration
	for attempts := 1; attempts < attemptsMax; attempts++ {
		least += NewShared(Options{}).backoff(attempts, &Refusal{Status: http.StatusTooManyRequests}) / 2
	}
	if least <= time.Second {
		t.Errorf("they can end after %v", least)
	}
}
