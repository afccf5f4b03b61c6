package config

import (
	"slices"
	"strings"
	"testing"
)

func TestDocsListEveryRegistrySetting(t *testing.T) {
	listsSettings(t, "registry.md", slices.DeleteFunc(slices.Clone(registrySettings), func(s setting) bool { return s.usage == "" }))
}

func TestRegistryRefusals(t *testing.T) {
	const url = "--registry-url=http://r "
	for args, want := range map[string]string{
		"--registry-url=https://me:hunter2@r":                         "holds credentials",
		"--registry-url=r:8081":                                       "not one HTTP URL",
		"--registry-url=":                                             "not one HTTP URL",
		"--registry-url=http://a,http://b":                            "not one HTTP URL",
		"--registry-user=me":                                          "give --registry-url",
		url + "--registry-user=me":                                    "go together",
		url + "--registry-cert=c":                                     "go together",
		url + "--registry-ca=c":                                       "need TLS",
		url + "--registry-key=-----BEGIN-hunter2":                     "holds PEM text",
		url + "--registry-password=hunter2":                           "unknown flag",
		url + "--registry-token=hunter2":                              "unknown flag",
		url + "--registry-user=me:hunter2 --registry-password-file=p": "has a colon",
	} {
		c, err := FromArgs(strings.Fields(args)...)
		if err == nil {
			err = c.Registry.Check()
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestRegistryHasOneSpelling(t *testing.T) {
	c, err := FromArgs("--registry-url", " HTTPS://Registry.example.com/Api/ ")
	if err != nil || c.Registry.Origin() != "https://registry.example.com/Api" {
		t.Errorf("got %+v, %v", c, err)
	}
}
