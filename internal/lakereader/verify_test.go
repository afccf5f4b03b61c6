package lakereader

import (
	"strings"
	"testing"

	"lakeward/internal/store"
)

// testVerify guards against false alarms. Package check tests most of the true ones.
func testVerify(t *testing.T, lake store.Store) {
	for _, name := range []string{
		"primitives", "nested", "partitioned", "overwritten", "evolved", "int96", "millis", "vector-u", "by-id", "widened", "variant",
		"absolute", "false-float", "false-decimal", "false-local", "vector-checksum",
	} {
		table, err := Open(t.Context(), lake, name)
		if err != nil {
			t.Fatal(err)
		}
		problems, notes := table.Verify(t.Context())
		if faulty := strings.HasPrefix(name, "false-") || name == "vector-checksum"; faulty != (len(problems) > 0) {
			t.Errorf("%s: problems %v", name, problems)
		}
		if (name == "overwritten") != (len(notes) > 0) {
			t.Errorf("%s: notes %v", name, notes)
		}
	}
}
