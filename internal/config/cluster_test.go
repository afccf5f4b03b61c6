package config

import (
	"slices"
	"strings"
	"testing"
)

func TestDocsListEveryClusterSetting(t *testing.T) {
	listsSettings(t, "configuration.md", slices.DeleteFunc(slices.Clone(clusterSettings), func(s setting) bool { return s.usage == "" }))
}

func TestEtcdAddressesAsPeopleTypeThem(t *testing.T) {
	for text, secured := range map[string]bool{
		"a:2379,[::1]:2379": false, "a, [::1],": false, "http://A:2379/ http://[::1]:2379,a": false, "HTTPS://a:2379,https://[::1]": true,
	} {
		c := mustLoad(t, "", nil, "--etcd", text).Cluster
		if !slices.Equal(c.Etcd.Endpoints, []string{"a:2379", "[::1]:2379"}) || c.Etcd.TLS != secured || !c.InLake || c.Check() != nil {
			t.Errorf("%q: got %+v", text, c)
		}
	}
	if c := mustLoad(t, "etcd: [a, 'b:1']\netcd_ca: ca.pem\netcd_prefix: /pool\n", nil).Cluster.Etcd; !slices.Equal(c.Endpoints, []string{"a:2379", "b:1"}) || !c.TLS || c.Prefix != "/pool/" {
		t.Errorf("got %+v", c)
	}
}

func TestClusterRefusals(t *testing.T) {
	const etcd = "--etcd=e:1 "
	for args, want := range map[string]string{
		"--etcd=":                       "not a list of addresses",
		"--etcd=2379":                   "not a list of addresses",
		"--etcd=unix:///run/etcd":       "not a list of addresses",
		"--etcd=https://me:hunter2@e:1": "holds credentials",
		"--etcd=http://a,https://b":     "start each with https://",
		"--etcd-user=me":                "give --etcd",
		"--peer=:7000":                  "give --etcd",
		"--durability=cloud":            "one of disk, lake",
		"--lease=1s":                    "from 2s to 5m",
		"--lease=2500ms":                "whole number",
		"--segment-size=1GiB":           "at most 64MiB",
		"--segment-wait=1m":             "from 1ms to 10s",
		etcd + "--durability=disk":      "remove --durability disk",
		etcd + "--segment-wait=1s":      "a tenth of --lease",
		etcd + "--etcd-prefix=/":        "not a prefix",
		etcd + "--etcd-user=me":         "go together",
		etcd + "--etcd-cert=c":          "go together",

		etcd + "--etcd-key=-----BEGIN-hunter2":                 "holds PEM text",
		etcd + "--etcd-password=hunter2":                       "unknown flag",
		etcd + "--etcd-user=me:hunter2 --etcd-password-file=p": "has a colon",
	} {
		c, err := FromArgs(strings.Fields(args)...)
		if err == nil {
			err = c.Cluster.Check()
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
