package kafka

import (
	"testing"
	"unicode/utf8"
)

// Whatever a creation accepts comes back the same after a restart.
func FuzzTopicConfigs(f *testing.F) {
	f.Add("a", int32(1), "lakeward.timezone=Europe/Paris", "cleanup.policy=compact,delete")
	f.Add("B.b", int32(-1), " X =<\u2028>", "y=")
	f.Fuzz(func(t *testing.T, name string, partitions int32, first, second string) {
		if len(name)+len(first)+len(second) > adminBytesMax/2 {
			return
		}
		n := start(t, &node{})
		c := n.dial()
		if answer := c.create(topicToCreate(name, partitions, first, second))[0]; answer.ErrorCode != 0 {
			equal(t, answer.ErrorCode > 0 && utf8.ValidString(*answer.ErrorMessage), true)
			equal(t, len(c.metadata(12).Topics), 0)
			return
		}
		equal(t, n.afterPowerLoss().dial().ownConfigs(name), c.ownConfigs(name))
	})
}
