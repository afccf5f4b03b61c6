package config

import (
	"strings"
	"testing"
	"time"
)

func TestLakeSpellings(t *testing.T) {
	for text, want := range map[string]string{
		"s3a://bucket/lake/": "s3://bucket/lake",
		"file:/srv/lake/":    "/srv/lake",
		"FILE:///srv/a%20b":  "/srv/a b",
		"/srv/s3://x":        "/srv/s3:/x",
	} {
		if got, err := ParseLake(" " + text + "\r\n"); err != nil || got != want {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestARefusedLakeShowsNoSecret(t *testing.T) {
	for _, text := range []string{
		"s3://key:SECRET@bucket/lake", "s3://SECRET@bucket", "s3:/key:SECRET@bucket", "azblob://c/lake?sv=1&sig=SECRET",
		"https://a.blob.core.windows.net/c?sig=SECRET", "AccountName=a;AccountKey=SECRET",
	} {
		if _, err := FromArgs("--lake", text); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s gives %v", text, err)
		}
	}
}

func TestTheDefaultIntervalFollowsTheLake(t *testing.T) {
	const yaml = `
topics:
  - {match: local, lake: /lake}
  - {match: cloud, lake: "gs://bucket"}
  - {match: chosen, commit_interval: 1s, lake: "gs://bucket"}
`
	for args, want := range map[string][4]time.Duration{
		"--lake=/lake":                            {1, 1, 5, 1},
		"--lake=s3://bucket":                      {5, 1, 5, 1},
		"--lake=s3://bucket --commit-interval=1s": {1, 1, 1, 1},
	} {
		c := mustLoad(t, yaml, nil, strings.Fields(args)...)
		for i, topic := range []string{"other", "local", "cloud", "chosen"} {
			if got := c.Topic(topic).CommitInterval; got != want[i]*time.Second {
				t.Errorf("%s: topic %s commits every %v, want %d s", args, topic, got, want[i])
			}
		}
	}
	chosen, err := mustLoad(t, "", nil).Defaults.With(map[string]string{"lakeward.commit.interval": "2s"})
	if got := chosen.At("s3://bucket").CommitInterval; err != nil || got != 2*time.Second {
		t.Errorf("a topic config's interval became %v, %v", got, err)
	}
}
