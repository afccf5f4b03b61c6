package expression

import (
	"strings"
	"unicode/utf8"
)

// Width is the limit of a CHAR or VARCHAR, or the limits inside a struct, array or map.
type Width struct {
	Characters int
	// Inside is nil for a string. It has those of a struct's fields by position, of an
	// array's element, or of a map's key and value; nil where there is no limit.
	Inside []*Width
}

// ParseWidth reads a type as Spark notes it beside a column that has a CHAR or VARCHAR
// in it, such as "array<varchar(5)>". It returns nil if there is neither.
func ParseWidth(text string) (*Width, error) {
	p := newParser(text)
	w := p.width()
	return w, p.finish()
}

func (p *parser) width() *Width {
	p.descend()
	defer p.ascend()
	if p.take("char", "(") || p.take("varchar", "(") {
		defer p.expect(")")
		return &Width{Characters: p.count()}
	}
	named := p.take("struct", "<")
	if !named && !p.take("array", "<") && !p.take("map", "<") {
		p.skipType()
		return nil
	}
	w, limited := &Width{}, false
	for more := true; more; more = p.take(",") {
		// Spark does not quote a field's name here, whatever it holds.
		for named && p.peek().kind != endToken && !p.take(":") {
			p.next()
		}
		inside := p.width()
		w.Inside, limited = append(w.Inside, inside), limited || inside != nil
	}
	if p.expect(">"); !limited {
		return nil
	}
	return w
}

func (p *parser) skipType() {
	if t := p.peek(); t.kind != wordToken || strings.HasSuffix(strings.ToLower(t.text), "char") {
		p.unexpected()
	}
	if p.next(); p.take("<>") {
		return
	}
	if p.take("(") {
		for p.count(); p.take(","); {
			p.count()
		}
		p.expect(")")
	}
}

// Fits counts trailing spaces too: in a Delta table, Spark neither cuts them nor
// pads a CHAR until it reads it.
func (w *Width) Fits(text []byte) bool {
	return len(text) <= w.Characters || utf8.RuneCount(text) <= w.Characters
}
