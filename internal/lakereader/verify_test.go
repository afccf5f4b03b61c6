package lakereader

import (
	"testing"

	"lakeward/internal/store"
)

// testVerify guards against false alarms. Package check tests the true ones.
func testVerify(t *testing.T, lake store.Store) {
	for _, name := range []string{"primitives", "nested", "partitioned", "overwritten", "evolved", "int96", "millis"} {
		table, err := Open(t.Context(), lake, name)
		if err != nil {
			t.Fatal(err)
		}
		if problems, _ := table.Verify(t.Context()); len(problems) > 0 {
			t.Errorf("%s: %v", name, problems)
		}
	}
}
