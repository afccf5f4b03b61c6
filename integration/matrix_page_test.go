//go:build interop

package integration

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var matrixUpdate = flag.Bool("update", false, "rewrite the tables of docs/clients.md from the client matrix")

const matrixPage = "../docs/clients.md"

// matrixResult is what a client that passed was seen to do.
type matrixResult struct {
	client           matrixClient
	version          string
	createsTopics    bool
	codecs           []string
	defaults, safest matrixManner
}

// matrixTables are found in the page by their headings.
var matrixTables = []struct {
	heading []string
	cells   func(matrixResult) []string
}{
	{[]string{"Client", "Default acks", "Idempotent by default", "The defaults give", "For exactly-once, set"}, matrixResult.guarantees},
	{[]string{"Client", "Version", "Codecs", "Default codec", "Header values", "New topics", "Transactions"}, matrixResult.features},
}

func (r matrixResult) guarantees() []string {
	acks, idempotent, gives := fmt.Sprint(r.defaults.acks), "no", "at least once"
	switch r.defaults.acks {
	case -1:
		acks = "all"
	case 0:
		gives = "**no guarantee**"
	}
	settings := r.client.safest.String()
	if r.defaults.idempotent {
		idempotent, gives, settings = "yes", "exactly once", "nothing"
	} else if !r.safest.idempotent {
		settings = "not possible; the safest is " + settings
	}
	if r.client.repartitionsRetries {
		settings += ", and a key on each record if the topic has several partitions"
	}
	return []string{r.label(), acks, idempotent, gives, settings}
}

// label tells the releases of one library apart.
func (r matrixResult) label() string {
	if slices.ContainsFunc(matrixClients, func(c matrixClient) bool { return c.name == r.client.name && c.id != r.client.id }) {
		return r.client.name + " " + r.version[:strings.LastIndex(r.version, ".")]
	}
	return r.client.name
}

func (r matrixResult) features() []string {
	codecs, headers, topics, transactions := strings.Join(r.codecs, ", "), "empty, null", "created", "commit, abort"
	if r.client.codecNote != "" {
		codecs += " (" + r.client.codecNote + ")"
	}
	if r.client.refusesNullHeaders {
		headers = "empty; the client refuses null"
	}
	if !r.createsTopics {
		topics = "created with " + r.client.creating.String()
	}
	if r.client.transactionSetting == "" {
		transactions = "the client has none"
	}
	return []string{r.client.name, r.version, codecs, r.defaults.codec, headers, topics, transactions}
}

func (s matrixSettings) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if value := s[name]; value != nil {
			name = fmt.Sprintf("%s=%v", name, value)
		}
		pairs = append(pairs, "`"+name+"`")
	}
	return strings.Join(pairs, ", ")
}

func matrixLine(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// matrixKcatVersion is the one version that the system chooses and the project cannot pin.
var matrixKcatVersion = regexp.MustCompile(`(?m)^\| kcat \| \d[^|]*`)

// checkMatrixPage compares the page with the results. Those of clients that -run left out are nil.
func checkMatrixPage(t *testing.T, results []*matrixResult) {
	if t.Failed() {
		return
	}
	text, err := os.ReadFile(matrixPage)
	must(t, err)
	page, complete := string(text), !slices.Contains(results, nil)
	if *matrixUpdate && !complete {
		t.Fatal("-update needs a run of all clients")
	}
	unpinned := func(text string) string { return matrixKcatVersion.ReplaceAllString(text, "| kcat | ") }
	for _, table := range matrixTables {
		heading := matrixLine(table.heading) + strings.Repeat("|---", len(table.heading)) + "|\n"
		written := regexp.MustCompile(regexp.QuoteMeta(heading) + `(\|.*\n)*`).FindString(page)
		if written == "" {
			t.Fatalf("%s has no table that starts with\n%s", matrixPage, heading)
		}
		seen, differs := heading, false
		for _, result := range results {
			if result != nil {
				line := matrixLine(table.cells(*result))
				seen += line
				differs = differs || !strings.Contains(unpinned(written), unpinned(line))
			}
		}
		if *matrixUpdate {
			page = strings.Replace(page, written, seen, 1)
		} else if differs || complete && unpinned(written) != unpinned(seen) {
			t.Errorf("%s differs from this run; if the run is right, repeat it with -update (-page +run):\n%s", matrixPage, cmp.Diff(written, seen))
		}
	}
	if *matrixUpdate {
		must(t, os.WriteFile(matrixPage, []byte(page), 0o600))
	}
}
