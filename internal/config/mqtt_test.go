package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func routesInFile(t *testing.T, text string) (*Config, error) {
	name := filepath.Join(t.TempDir(), "lakeward.yaml")
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return FromArgs("--config", name)
}

func TestMQTTRoutesAsPeopleWriteThem(t *testing.T) {
	const want = "[{z/+/k=v x} {my home/# y.1} {# all}]"
	for _, text := range []string{
		"mqtt_routes: z/+/k=v=x,my home/#=y.1,#=all",
		`mqtt_routes: " z/+/k=v = x , my home/# = y.1, #=all, "`,
		"mqtt_routes: |\r\n  z/+/k=v=x\r\n  my home/#=y.1\r\n  #=all\r\n",
		"mqtt_routes:\n  z/+/k=v: x\n  my home/#: y.1\n  '#': all\n",
	} {
		if c, err := routesInFile(t, text); err != nil || fmt.Sprint(c.MQTT.Routes) != want {
			t.Errorf("%q: got %+v, %v", text, c, err)
		}
	}
}

func TestMQTTRouteRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"a/#":                        "FILTER=TABLE",
		"=t":                         "FILTER=TABLE",
		"a/#/b=t":                    "not an MQTT filter",
		"a#=t":                       "not an MQTT filter",
		"a/b+=t":                     "not an MQTT filter",
		"a/*=t":                      "not an MQTT filter",
		"a=t/u":                      "not a table's name",
		"a=..":                       "not a table's name",
		"{a: }":                      "not a table's name",
		"{a: [t]}":                   "not a table's name",
		"[a=t]":                      "not a mapping",
		strings.Repeat("a=t,", 1001): "more than 1000 routes",
	} {
		if _, err := routesInFile(t, "mqtt_routes: "+text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %q", text, err, want)
		}
	}
}
