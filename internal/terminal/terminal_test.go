package terminal

import (
	"fmt"
	"strings"
	"testing"
)

func FuzzAppend(f *testing.F) {
	for b := range 256 {
		f.Add("eight by" + string([]byte{'a', 'b', byte(b)}) + "~ then more")
	}
	f.Add("\u202e\u2028\u009b\ufffd é😀")
	f.Fuzz(func(t *testing.T, text string) {
		var want strings.Builder
		for _, r := range text {
			if steers(r) {
				fmt.Fprintf(&want, `\u%04x`, r)
			} else {
				want.WriteRune(r)
			}
		}
		if got := string(Append([]byte("\n"), []byte(text))); got != "\n"+want.String() {
			t.Errorf("got %q, want %q", got, want.String())
		}
	})
}
