package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	mqttRoutesKey = "mqtt_routes"
	mqttRoutesMax = 1000
)

// MQTT is the MQTT door's settings.
type MQTT struct {
	// Address is where it listens, or empty if it is off.
	Address string
	Routes  []MQTTRoute
}

// MQTTRoute sends the messages whose topics match a filter to a table.
type MQTTRoute struct{ Filter, Table string }

var mqttSettings = []setting{
	{
		name: "mqtt", usage: "listen for MQTT publishers on `HOST:PORT` (default: off)",
		node: func(c *Config, v string) (err error) { c.MQTT.Address, err = parseOptionalListen(v); return err },
	},
	{
		name: "mqtt-routes", usage: "a `LIST` of MQTT filters and their tables, like 'devices/+/data=readings, logs/#=logs'",
		node: func(c *Config, v string) (err error) { c.MQTT.Routes, err = parseMQTTRoutes(v); return err },
	},
}

var routedTable = regexp.MustCompile(`^[\w.-]{1,240}$`)

func parseMQTTRoutes(text string) (routes []MQTTRoute, err error) {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		at := strings.LastIndexByte(item, '=')
		if at <= 0 {
			return nil, fmt.Errorf("%q is not a route; write each as FILTER=TABLE, with commas between", item)
		}
		r := MQTTRoute{strings.TrimSpace(item[:at]), strings.TrimSpace(item[at+1:])}
		if err := r.check(); err != nil {
			return nil, fmt.Errorf("route %q: %w", item, err)
		}
		if routes = append(routes, r); len(routes) > mqttRoutesMax {
			return nil, fmt.Errorf("more than %d routes; let wildcards stand for some", mqttRoutesMax)
		}
	}
	return routes, nil
}

func (r MQTTRoute) check() error {
	if !routedTable.MatchString(r.Table) || r.Table == "." || r.Table == ".." || strings.EqualFold(r.Table, "_lakeward") {
		return errors.New("not a table's name; use up to 240 ASCII letters, digits, '.', '_' and '-'")
	}
	levels := strings.Split(r.Filter, "/")
	for i, level := range levels {
		if level == "*" || level != "+" && strings.ContainsAny(level, "+#") && (level != "#" || i < len(levels)-1) {
			return errors.New("not an MQTT filter; + stands for one whole level, and # for all the last ones")
		}
	}
	return nil
}

// mqttRoutesText writes a YAML mapping of filters to tables as the flag takes it.
func mqttRoutesText(mapping *yaml.Node) string {
	var items []string
	for pair := range slices.Chunk(mapping.Content, 2) {
		items = append(items, pair[0].Value+"="+follow(pair[1]).Value)
	}
	return strings.Join(items, ", ")
}
