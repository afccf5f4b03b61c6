package config

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const punctuation = ".,;:<>()[]=`\"'"

// words reads the text of a type or of the columns setting. After its first
// error it reads nothing more.
type words struct {
	rest string
	err  error
}

func (w *words) fail(format string, args ...any) {
	if w.err == nil {
		w.err = fmt.Errorf(format, args...)
	}
	w.rest = ""
}

func (w *words) done() bool {
	w.rest = strings.TrimLeftFunc(w.rest, isBlank)
	return w.rest == ""
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

func (w *words) expected(what string) {
	if w.done() {
		w.fail("expected %s at the end", what)
	} else {
		w.fail("expected %s at %.20q", what, w.rest)
	}
}

// take reads a mark if it comes next.
func (w *words) take(mark string) (found bool) {
	if !w.done() {
		w.rest, found = strings.CutPrefix(w.rest, mark)
	}
	return found
}

func (w *words) need(mark string) {
	if !w.take(mark) {
		w.expected(fmt.Sprintf("%q", mark))
	}
}

// word reads a bare word, which is empty if none comes next.
func (w *words) word() string {
	w.done()
	end := strings.IndexFunc(w.rest+" ", func(r rune) bool { return isBlank(r) || strings.ContainsRune(punctuation, r) })
	word := w.rest[:end]
	w.rest = w.rest[end:]
	return word
}

// phrase reads some words if they all come next, in any case.
func (w *words) phrase(phrase string) bool {
	ahead := *w
	for _, word := range strings.Fields(phrase) {
		if !strings.EqualFold(ahead.word(), word) {
			return false
		}
	}
	*w = ahead
	return true
}

// name reads a word, or any text in quotes, in which a doubled quote is one.
func (w *words) name() string {
	var name string
	if w.done() || !strings.ContainsRune("`\"'", rune(w.rest[0])) {
		name = w.word()
	} else {
		for quote := w.rest[:1]; ; name += quote {
			part, rest, closed := strings.Cut(w.rest[1:], quote)
			if name, w.rest = name+part, rest; !closed {
				w.fail("a name lacks its closing %s", quote)
			}
			if !strings.HasPrefix(w.rest, quote) {
				break
			}
		}
	}
	if name == "" {
		w.expected("a name")
	} else if !utf8.ValidString(name) {
		w.fail("the name %q is not UTF-8", name)
	}
	return name
}

// path reads names with dots between. A list may be marked with [], which says nothing more.
func (w *words) path() (path []string) {
	for more := true; more; more = w.take(".") {
		path = append(path, w.name())
		for w.take("[]") {
			continue
		}
	}
	return path
}

// finish returns the first error, or one if anything is left.
func (w *words) finish() error {
	if !w.done() {
		return errors.Join(w.err, fmt.Errorf("unexpected %.20q", w.rest))
	}
	return w.err
}

func quoteName(name string) string {
	if name != "" && !strings.ContainsAny(name, punctuation) && !strings.ContainsFunc(name, isBlank) {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}
