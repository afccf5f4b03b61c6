//go:build interop

package integration

import (
	"bytes"
	"cmp"
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"lakeward/internal/toolcache"
)

const mqttOn = "--mqtt=127.0.0.1:0"

var mqttVersions = []string{"311", "5"}

// mqttJob is one client, which publishes {"n":0}, {"n":1} and so on. testdata/mqtt/publish.py reads it as JSON.
type mqttJob struct {
	Name, Address, Version, Topic string
	QoS, Count                    int
	// Padding is the number of spaces after each payload.
	Padding                              int
	User, Password, CA, Certificate, Key string
	// Only Paho does these. Kept keeps the session, reconnects, and publishes until it is
	// waited for. The others come before the first message.
	Kept, Subscribe, Garbage bool
}

type pahoResult struct {
	Told string
	Sent int
}

// startPaho returns a function that waits for the clients.
func startPaho(t *testing.T, jobs ...mqttJob) func() []pahoResult {
	python, err := toolcache.Python("paho-mqtt==2.2.0")
	must(t, err)
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(patient(t), python, "testdata/mqtt/publish.py", asJSON(t, jobs))
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	input, err := cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	return func() []pahoResult {
		must(t, input.Close())
		if err := cmd.Wait(); err != nil {
			t.Fatalf("Paho: %v\n%s", err, &stderr)
		}
		return decodeAll[pahoResult](t, stdout.Bytes())
	}
}

func mosquitto(t *testing.T, j mqttJob, args ...string) *exec.Cmd {
	host, port, err := net.SplitHostPort(j.Address)
	must(t, err)
	args = append(args, "-h", host, "-p", port, "-V", j.Version, "-t", j.Topic, "-q", strconv.Itoa(j.QoS))
	for flag, value := range map[string]string{"-i": j.Name, "-u": j.User, "-P": j.Password, "--cafile": j.CA, "--cert": j.Certificate, "--key": j.Key} {
		if value != "" {
			args = append(args, flag, value)
		}
	}
	return exec.CommandContext(patient(t), "mosquitto_pub", args...)
}

// runMosquitto returns all that mosquitto_pub has to say, which includes each packet.
func runMosquitto(t *testing.T, j mqttJob, args ...string) string {
	var input strings.Builder
	for n := range j.Count {
		fmt.Fprintf(&input, "{\"n\":%d}%s\n", n, strings.Repeat(" ", j.Padding))
	}
	// With -l it reconnects without end.
	cmd := mosquitto(t, j, append(args, "-d", map[bool]string{true: "-s", false: "-l"}[j.Count == 1])...)
	cmd.Stdin = strings.NewReader(input.String())
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatalf("%v; `make interop-tools` installs it", err)
	}
	return string(out)
}

type mqttRow struct {
	N    int
	Meta struct {
		Client, Principal string
		Tombstone         bool
		Headers           []struct {
			Key   string
			Value []byte
		}
	} `json:"_meta"`
}

func (r mqttRow) headers() (text string) {
	for _, h := range r.Meta.Headers {
		text += fmt.Sprintf(" %s=%s", h.Key, h.Value)
	}
	return text
}

func checkCounted(t *testing.T, who string, rows []mqttRow, count int) {
	t.Helper()
	for i, r := range rows {
		if r.N != i {
			t.Errorf("%s: row %d is message %d", who, i, r.N)
			return
		}
	}
	if len(rows) != count {
		t.Errorf("%s: %d rows of %d", who, len(rows), count)
	}
}

func rowsByClient(s *server, table string) map[string][]mqttRow {
	rows := map[string][]mqttRow{}
	for _, r := range read[mqttRow](s, "", table)[0] {
		rows[r.Meta.Client] = append(rows[r.Meta.Client], r)
	}
	return rows
}

func TestInteropMQTTKillAfterTheAcknowledgement(t *testing.T) {
	t.Parallel()
	const count = 200
	dir := t.TempDir()
	var names []string
	for _, client := range []string{"mosquitto", "paho"} {
		for _, version := range mqttVersions {
			for qos := 1; qos <= 2; qos++ {
				// A table commits its first records at once, and the others not before the kill.
				s := serve(t, dir, mqttOn, "--commit-interval=1h")
				job := mqttJob{Name: fmt.Sprint(client, version, "-", qos), Address: s.mqtt, Version: version, Topic: "plant/line-1", QoS: qos, Count: count}
				if client == "paho" {
					if told := startPaho(t, job)()[0].Told; told != "connect: Success, publish: Success" {
						t.Fatalf("%s: %s", job.Name, told)
					}
				} else if out := runMosquitto(t, job); len(regexp.MustCompile(`received PUB(ACK|COMP) \(Mid: \d+, RC:0\)`).FindAllString(out, -1)) != count {
					t.Fatalf("%s: %s", job.Name, out)
				}
				s.kill()
				names = append(names, job.Name)
			}
		}
	}
	s := serve(t, dir)
	s.stop()
	rows := rowsByClient(s, "plant_line-1")
	for _, name := range names {
		checkCounted(t, name, rows[name], count)
	}
	if got := rows["paho5-1"][0].headers(); got != " mqtt.topic=plant/line-1 mqtt.content_type=application/json unit=°C" {
		t.Errorf("the headers are%s", got)
	}
}

func TestInteropMQTTKillsInMidStream(t *testing.T) {
	t.Parallel()
	const kills = 10
	s := serve(t, t.TempDir(), mqttOn)
	var jobs []mqttJob
	for _, version := range mqttVersions {
		for qos := 1; qos <= 2; qos++ {
			name := fmt.Sprint("v", version, "-qos", qos)
			jobs = append(jobs, mqttJob{Name: name, Address: s.mqtt, Version: version, Topic: name, QoS: qos, Kept: true})
		}
	}
	hundred := regexp.MustCompile(`lakeward_records_acknowledged_total\S+ \d{3}`)
	finish := startPaho(t, jobs...)
	for range kills {
		s.await("a hundred messages of each client", func() bool { return len(hundred.FindAllString(s.get("/metrics"), -1)) == len(jobs) })
		s.kill()
		s = serve(t, s.dir, "--mqtt", s.mqtt)
	}
	results := finish()
	s.stop()
	for i, rows := range read[mqttRow](s, "", jobs[0].Topic, jobs[1].Topic, jobs[2].Topic, jobs[3].Topic) {
		job, stored, seen := jobs[i], len(rows), map[int]bool{}
		if job.QoS == 1 {
			rows = slices.DeleteFunc(rows, func(r mqttRow) (repeat bool) {
				repeat, seen[r.N] = seen[r.N], true
				return repeat
			})
		}
		t.Logf("%s: %d messages, %d rows", job.Name, results[i].Sent, stored)
		checkCounted(t, job.Name, rows, results[i].Sent)
	}
}

func TestInteropMQTTRefusals(t *testing.T) {
	t.Parallel()
	s := serveSecured(t, mqttOn)
	address := regexp.MustCompile(`MQTT: +(\S+)`).FindStringSubmatch(s.stdout.String())[1]
	host := s.authority.Issue("host", time.Hour)
	const (
		stored, acknowledged = "connect: Success, publish: Success", `received PUBACK \(Mid: 1, RC:0\)`
		closed, lost         = "connect: Success, disconnect: Unspecified error", "connection was lost"
		// A client of MQTT 5 is told the limit, and this one keeps to it.
		heeded = `CONNACK \(0\)\n.* sending DISCONNECT`
	)
	var jobs []mqttJob
	var wants, principals []string
	for _, c := range []struct {
		name string
		mqttJob
		// These have what is expected in 3.1.1 and in 5.
		paho, mosquitto [2]string
		principal       string
	}{
		{"password", mqttJob{}, [2]string{stored, stored}, [2]string{acknowledged, acknowledged}, securityUser},
		{"token", mqttJob{User: ":token", Password: s.token("robot", nil)}, [2]string{stored, stored}, [2]string{acknowledged, acknowledged}, "robot"},
		{"certificate", mqttJob{Certificate: host.File, Key: host.KeyFile}, [2]string{stored, stored}, [2]string{acknowledged, acknowledged}, "host"},
		{
			"subscriber", mqttJob{Subscribe: true},
			[2]string{stored + ", subscribe: Unspecified error", stored + ", subscribe: Implementation specific error"}, [2]string{}, securityUser,
		},
		{
			"wrong password", mqttJob{Password: securityWrong},
			[2]string{"connect: Bad user name or password", "connect: Bad user name or password"}, [2]string{`CONNACK \(4\)`, `CONNACK \(134\)`}, "",
		},
		{
			"no password", mqttJob{User: "someone"},
			[2]string{"connect: Not authorized", "connect: Not authorized"}, [2]string{`CONNACK \(5\)`, `CONNACK \(135\)`}, "",
		},
		{
			"no right", mqttJob{Topic: "other"},
			[2]string{closed, "connect: Success, publish: Not authorized"}, [2]string{lost, "(?s)failed: Not authorized.*has no write right"}, "",
		},
		{
			"no right at QoS 2", mqttJob{Topic: "other", QoS: 2},
			[2]string{closed, "connect: Success, publish: Packet identifier not found"}, [2]string{lost, "failed: Not authorized"}, "",
		},
		{
			"bad topic", mqttJob{Topic: "ok.a b"},
			[2]string{closed, "connect: Success, publish: Topic name invalid"}, [2]string{lost, "(?s)failed: Topic Name invalid.*needs a route"}, "",
		},
		{
			"oversized", mqttJob{Padding: 16_000_000},
			[2]string{closed, "connect: Success, disconnect: Packet too large"}, [2]string{lost + "|Broken pipe|reset", heeded}, "",
		},
		{"malformed", mqttJob{Garbage: true}, [2]string{closed, "connect: Success, disconnect: Malformed packet"}, [2]string{}, ""},
		{"long topic", mqttJob{Topic: strings.Repeat("x", 1025)}, [2]string{closed, "connect: Success, disconnect: Topic name invalid"}, [2]string{lost, `Received DISCONNECT \(144\)`}, ""},
	} {
		for i, version := range mqttVersions {
			job := c.mqttJob
			job.Name, job.Address, job.Version, job.CA = c.name+" "+version, address, version, s.authority.File
			job.Topic, job.QoS, job.Count = cmp.Or(job.Topic, "ok.rows"), cmp.Or(job.QoS, 1), 1
			if job.User == "" && job.Certificate == "" {
				job.User, job.Password = securityUser, cmp.Or(job.Password, securityPassword)
			}
			jobs, wants, principals = append(jobs, job), append(wants, c.paho[i]), append(principals, c.principal)
			if want := c.mosquitto[i]; want != "" {
				principals = append(principals, c.principal)
				if out := runMosquitto(t, job); !regexp.MustCompile(want).MatchString(out) {
					t.Errorf("mosquitto_pub, %s: got %.1500q, want %q", job.Name, out, want)
				}
			}
		}
	}
	for i, result := range startPaho(t, jobs...)() {
		if result.Told != wants[i] {
			t.Errorf("Paho, %s: got %q, want %q", jobs[i].Name, result.Told, wants[i])
		}
	}
	s.stopAndCheckOutput()
	var got []string
	for _, r := range read[mqttRow](s.server, "", "ok.rows")[0] {
		got = append(got, r.Meta.Principal)
	}
	principals = slices.DeleteFunc(principals, func(name string) bool { return name == "" })
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(principals))) || len(s.logFiles("other", "*")) > 0 {
		t.Errorf("the rows are from %q, want %q", got, principals)
	}
}

func TestInteropMQTTSlowClientsHoldUpNoOther(t *testing.T) {
	t.Parallel()
	const count, stalled = 100, 30
	s := serve(t, t.TempDir(), mqttOn, "--memory=128MiB")
	// Each stops within a message of 1 MiB, and together they ask for more memory than there is for requests.
	for i := range stalled {
		conn, err := net.Dial("tcp", s.mqtt)
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = fmt.Fprintf(conn, "\x10\x0e\x00\x04MQTT\x04\x02\x00\x00\x00\x02%02d\x30\x80\x80\x40\x00\x04rows%10000s", i, "")
		must(t, err)
	}
	s.await("them to have the memory", func() bool {
		return s.metric("lakeward_request_memory_bytes") > 0 && s.metric("lakeward_mqtt_sessions") == stalled
	})
	var jobs []mqttJob
	for _, version := range mqttVersions {
		jobs = append(jobs, mqttJob{Name: "paho" + version, Address: s.mqtt, Version: version, Topic: "rows", QoS: 1, Count: count})
	}
	finish := startPaho(t, jobs...)
	for _, job := range jobs {
		job.Name = "mosquitto" + job.Version
		runMosquitto(t, job)
	}
	finish()
	if s.metric("lakeward_request_memory_bytes") == 0 {
		t.Error("the others were served only once all who stalled were gone")
	}
	s.stop()
	rows := rowsByClient(s, "rows")
	for _, name := range []string{"paho311", "paho5", "mosquitto311", "mosquitto5"} {
		checkCounted(t, name, rows[name], count)
	}
}

func TestInteropMQTTPage(t *testing.T) {
	t.Parallel()
	const page = "../docs/mqtt.md"
	s := serve(t, t.TempDir(), mqttOn, "--config", writeFile(t, "lakeward.yaml", blocks(t, page, "yaml")[0]))
	_, port, _ := net.SplitHostPort(s.mqtt)
	for _, line := range shellLines(t, page) {
		if rest, ok := strings.CutPrefix(line, "mosquitto_pub "); ok {
			s.shell("mosquitto_pub -h 127.0.0.1 -p " + port + " " + rest)
		}
	}
	for _, version := range mqttVersions {
		job := mqttJob{Name: "d", Address: s.mqtt, Version: version, Topic: "devices/8/readings", Count: 3}
		runMosquitto(t, job, "--will-topic", "devices/8/status", "--will-payload", "unused")
		job.Topic, job.QoS = "devices/8/status", 1
		must(t, mosquitto(t, job, "-r", "-n").Run())

		dying := mosquitto(t, job, "-l", "--will-topic", job.Topic, "--will-payload", "offline")
		input, err := dying.StdinPipe()
		must(t, err)
		must(t, dying.Start())
		_, err = fmt.Fprintln(input, "online")
		must(t, err)
		before := 3 * slices.Index(mqttVersions, version)
		s.awaitRows("status", before+2)
		must(t, dying.Process.Kill())
		_ = dying.Wait()
		s.awaitRows("status", before+3)
	}
	s.stop()

	type row struct {
		mqttRow
		Celsius float64
		Value   string `json:"_text"`
	}
	var got []string
	for _, rows := range read[row](s, "", "home_kitchen", "readings", "status") {
		for _, r := range rows {
			got = append(got, fmt.Sprint(r.N, " ", r.Celsius, " ", r.Value, " ", r.Meta.Tombstone, r.headers()))
		}
	}
	const eight = " false mqtt.topic=devices/8/readings"
	want := slices.Concat(
		[]string{"0 21.5  false mqtt.topic=home/kitchen", "0 19.5  false mqtt.topic=devices/7/readings firmware=1.4"},
		slices.Repeat([]string{"0 0 " + eight, "1 0 " + eight, "2 0 " + eight}, 2),
		slices.Repeat([]string{
			"0 0  true mqtt.topic=devices/8/status mqtt.retain=true",
			"0 0 online false mqtt.topic=devices/8/status",
			"0 0 offline false mqtt.topic=devices/8/status mqtt.will=true",
		}, 2))
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
