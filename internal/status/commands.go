package status

import (
	"cmp"
	"net"
	"net/http"
	"regexp"
	"strings"
)

// Doors is how producers reach a node. An address is empty if its door is off.
type Doors struct {
	// Kafka and MQTT are as bound, and Advertised is what Kafka clients are told, if that is set.
	Kafka, Advertised, GRPC, MQTT string
	// Login says that clients need a name and a password.
	Login bool
}

// example is a way to send a first record.
type example struct {
	Door    string `json:"door"`
	Command string `json:"command,omitempty"`
	Address string `json:"address"`
}

var plainWord = regexp.MustCompile(`^[\w./:-][\w./:~-]*$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// command returns the line that applies a verb to a table.
func command(verb, table string) string {
	if strings.HasPrefix(table, "-") {
		verb += " --"
	}
	return "lakeward " + verb + " " + shellWord(table)
}

// lakeFlag lets a command find the table from any folder. It is empty for a table that a catalog has placed.
func (t Table) lakeFlag() string {
	if lake, ok := strings.CutSuffix(t.Location, "/"+t.Name); ok && lake != "" {
		return " --lake " + shellWord(lake)
	}
	return ""
}

// originOf is the address by which the visitor has reached the server.
func originOf(r *http.Request) string {
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// aimed adds --server to a command that calls one, unless the default will do.
func aimed(line, origin string) string {
	if origin == "http://127.0.0.1:8081" || origin == "http://localhost:8081" {
		return line
	}
	for _, start := range []string{"lakeward resume ", "lakeward repair "} {
		if rest, ok := strings.CutPrefix(line, start); ok {
			return start + "--server " + shellWord(origin) + " " + rest
		}
	}
	return line
}

// record is what the examples send.
const record = `'{"id":1,"name":"Ada"}'`

// KcatExample is a line that sends a first record. It leaves credentials to the reader's own variables.
func KcatExample(address, topic string, login, secured bool) string {
	const credentials = ` -X sasl.mechanism=SCRAM-SHA-512 -X sasl.username="$NAME" -X sasl.password="$PASSWORD"`
	line := "echo " + record + " | kcat -P -b " + shellWord(address) + " -t " + shellWord(topic)
	switch {
	case login && secured:
		return line + " -X security.protocol=SASL_SSL" + credentials
	case login:
		return line + " -X security.protocol=SASL_PLAINTEXT" + credentials
	case secured:
		return line + " -X security.protocol=SSL"
	}
	return line
}

// examples leave credentials to the reader's own variables.
func (d Doors) examples(r *http.Request, table string) []example {
	reach := func(bound string) (host, port string) {
		if host, port, _ = net.SplitHostPort(bound); host == "" || net.ParseIP(host).IsUnspecified() {
			host = hostOf(r)
		}
		return host, port
	}
	var curl, mosquitto string
	if r.TLS != nil {
		mosquitto = " --tls-use-os-certs"
	}
	if d.Login {
		curl, mosquitto = ` -u "$NAME:$PASSWORD"`, mosquitto+` -u "$NAME" -P "$PASSWORD"`
	}
	var all []example
	if d.Kafka != "" {
		address := cmp.Or(d.Advertised, net.JoinHostPort(reach(d.Kafka)))
		all = append(all, example{"Kafka", KcatExample(address, table, d.Login, r.TLS != nil), address})
	}
	all = append(all, example{"HTTP", "curl" + curl + " -d " + record + " " + shellWord(originOf(r)+"/v1/tables/"+table), originOf(r)})
	if d.MQTT != "" {
		host, port := reach(d.MQTT)
		line := "mosquitto_pub -h " + shellWord(host) + " -p " + port + " -q 1 -t " + shellWord(table) + " -m " + record + mosquitto
		all = append(all, example{"MQTT", line, net.JoinHostPort(host, port)})
	}
	if d.GRPC != "" {
		all = append(all, example{Door: "gRPC", Address: net.JoinHostPort(reach(d.GRPC))})
	}
	return all
}
