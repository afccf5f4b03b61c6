package naming

import (
	"testing"

	"lakeward/internal/delta"
)

func TestARenamedColumnGoesByItsNewName(t *testing.T) {
	added := []delta.Field{{Name: "a b"}}
	Assign([]delta.Field{{Name: "a_b"}}, added, true)
	for name, want := range map[string]string{added[0].Name: "a b", "A_B": "a b", "x": "x", "a_b_old": "a_b_old", "a_b2": "a_b2"} {
		f := added[0]
		if f.Name = name; Key(f) != want {
			t.Errorf("column %q has the key %q, want %q", name, Key(f), want)
		}
	}
}
