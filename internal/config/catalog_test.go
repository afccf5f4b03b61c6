package config

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestCatalogURLsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]Catalogs{
		"thrift://hms":                          {Kind: Hive, Addresses: []string{"hms:9083"}},
		"THRIFT://a:1/, thrift://[::1]\r\n":     {Kind: Hive, Addresses: []string{"a:1", "[::1]:9083"}},
		"thrift+tls://a:1":                      {Kind: Hive, Addresses: []string{"a:1"}, TLS: true},
		"http://uc:8080/":                       {Kind: Unity, URL: "http://uc:8080"},
		"https://uc/x/api/2.1/unity-catalog/\n": {Kind: Unity, URL: "https://uc/x", TLS: true},
		"Glue":                                  {Kind: Glue},
		"glue://123456789012":                   {Kind: Glue, Account: "123456789012"},
	} {
		if got := mustLoad(t, "", nil, "--catalog="+text).Catalogs; !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v", text, got)
		}
	}
}

func TestRefusedCatalogSettings(t *testing.T) {
	for args, want := range map[string]string{
		"--catalog=hms:9083":                           "not a catalog",
		"--catalog=glue://eu-west-1":                   "not a catalog",
		"--catalog=https://a,https://b":                "not a catalog",
		"--catalog=thrift://a,thrift+tls://b":          "it mixes",
		"--catalog=https://me:hunter2@uc":              "it holds credentials",
		"--catalog-mode=lookup":                        "not its URL",
		"--catalog=glue --catalog-token-file=t":        "only Unity Catalog",
		"--catalog=thrift://a --catalog-ca=ca.pem":     "need TLS",
		"--catalog=https://a --catalog-cert=c.pem":     "go together",
		"--catalog=https://a --catalog-schema=raw":     "like --catalog-schema main.raw",
		"--catalog=glue --catalog-schema=main.raw":     "only a database",
		"--catalog=thrift://a --catalog-schema=my-raw": "cannot have '-'",
		"--catalog=glue --catalog-schema=../x":         "not a schema",
		"--catalog=glue --catalog-table=raw.x":         "not a table's name",
	} {
		c, err := FromArgs(strings.Fields(args)...)
		if err == nil {
			err = c.CheckCatalog()
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestDocsListEveryCatalogSetting(t *testing.T) {
	listsSettings(t, "catalogs.md", slices.DeleteFunc(slices.Clone(catalogSettings), func(s setting) bool { return s.usage == "" }))
}
