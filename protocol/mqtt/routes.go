package mqtt

import (
	"bytes"
	"strings"
)

// Route sends the messages whose topics match an MQTT filter to a table.
type Route struct{ Filter, Table string }

func tableOf(routes []Route, topic []byte) string {
	for _, r := range routes {
		if matches(r.Filter, topic) {
			return r.Table
		}
	}
	return strings.ReplaceAll(string(topic), "/", "_")
}

// matches lets wildcards match a leading $ too. Subscriptions leave those
// topics out as the server's own, and here all topics are clients'.
func matches(filter string, topic []byte) bool {
	for filter != "#" {
		want, filterRest, filterGoesOn := strings.Cut(filter, "/")
		level, topicRest, topicGoesOn := bytes.Cut(topic, []byte("/"))
		switch {
		case want != "+" && want != string(level):
			return false
		case !topicGoesOn:
			return !filterGoesOn || filterRest == "#"
		case !filterGoesOn:
			return false
		}
		filter, topic = filterRest, topicRest
	}
	return true
}
