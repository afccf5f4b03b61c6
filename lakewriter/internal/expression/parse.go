package expression

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakeward/internal/delta"
)

type form uint8

const (
	columnForm form = iota
	// quotedForm is a quotedToken, which only the table's columns can tell.
	quotedForm
	stringForm
	numberForm
	// callForm is a function, an operator or a keyword such as NULL.
	callForm
	castForm
)

// syntax is a parsed expression.
type syntax struct {
	form form
	// text is a literal's, or a call's name in lower case.
	text      string
	path      []string
	to        *delta.Type
	arguments []*syntax
}

func call(name string, arguments ...*syntax) *syntax {
	return &syntax{form: callForm, text: name, arguments: arguments}
}

func cast(s *syntax, to *delta.Type) *syntax {
	return &syntax{form: castForm, to: to, arguments: []*syntax{s}}
}

// parser keeps its first error, and from then on stands at the end.
type parser struct {
	tokens []token
	depth  int
	err    error
}

func newParser(text string) *parser {
	tokens, err := tokenize(text)
	p := &parser{tokens: tokens}
	if err != nil {
		p.fail(err)
	}
	return p
}

func parse(text string) (*syntax, error) {
	p := newParser(text)
	s := p.or()
	return s, p.finish()
}

func (p *parser) finish() error {
	if p.peek().kind != endToken {
		p.unexpected()
	}
	return p.err
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err, p.tokens = err, []token{{}}
	}
}

func (p *parser) unexpected() {
	if t := p.peek(); t.kind == endToken {
		p.fail(errors.New("it ends too early"))
	} else {
		p.fail(fmt.Errorf("%.40q is not supported there", t.text))
	}
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != endToken {
		p.tokens = p.tokens[1:]
	}
	return t
}

// take passes these keywords or symbols if they all come next.
func (p *parser) take(words ...string) bool {
	for i, word := range words {
		if t := p.tokens[i]; t.kind != wordToken && t.kind != symbolToken || !strings.EqualFold(t.text, word) {
			return false
		}
	}
	p.tokens = p.tokens[len(words):]
	return true
}

func (p *parser) expect(word string) {
	if !p.take(word) {
		p.unexpected()
	}
}

// descend counts one more level of nesting, which ascend undoes.
func (p *parser) descend() {
	if p.depth++; p.depth > depthMax {
		p.fail(fmt.Errorf("it nests deeper than %d levels", depthMax))
	}
}

func (p *parser) ascend() { p.depth-- }

func (p *parser) or() *syntax {
	p.descend()
	defer p.ascend()
	return p.chain("or", func() *syntax { return p.chain("and", p.not) })
}

// chain makes one call of all its operands, so that length costs no depth.
func (p *parser) chain(word string, operand func() *syntax) *syntax {
	operands := []*syntax{operand()}
	for p.take(word) {
		operands = append(operands, operand())
	}
	if len(operands) == 1 {
		return operands[0]
	}
	return call(word, operands...)
}

func (p *parser) not() *syntax {
	if !p.take("not") && !p.take("!") {
		return p.predicate()
	}
	p.descend()
	defer p.ascend()
	return call("not", p.not())
}

func negateIf(negated bool, s *syntax) *syntax {
	if negated {
		return call("not", s)
	}
	return s
}

func (p *parser) predicate() *syntax {
	left := p.comparison()
	if p.take("is") {
		negated := p.take("not")
		switch {
		case p.take("null"), p.take("unknown"):
			return negateIf(negated, call("isnull", left))
		case p.take("true"):
			return negateIf(negated, call("<=>", left, call("true")))
		case p.take("false"):
			return negateIf(negated, call("<=>", left, call("false")))
		case p.take("distinct", "from"):
			return negateIf(!negated, call("<=>", left, p.comparison()))
		}
		p.unexpected()
	}
	switch negated := p.take("not"); {
	case p.take("between"):
		low := p.comparison()
		p.expect("and")
		return negateIf(negated, call("between", left, low, p.comparison()))
	case p.take("in", "("):
		return negateIf(negated, call("in", append([]*syntax{left}, p.list()...)...))
	case p.take("like"):
		return negateIf(negated, call("like", left, p.comparison()))
	case negated:
		p.unexpected()
	}
	return left
}

func (p *parser) comparison() *syntax {
	left := p.operand()
	if t := p.peek(); t.kind == symbolToken && (t.text == "<=>" || orders[t.text] != 0) {
		p.next()
		return call(t.text, left, p.operand())
	}
	return left
}

// list reads what follows an opening parenthesis.
func (p *parser) list() (items []*syntax) {
	if p.take(")") {
		return nil
	}
	for more := true; more; more = p.take(",") {
		items = append(items, p.or())
	}
	p.expect(")")
	return items
}

func (p *parser) operand() *syntax {
	s, depth := p.primary(), p.depth
	for p.take("::") {
		p.descend()
		s = cast(s, p.primitiveType())
	}
	p.depth = depth
	return s
}

func (p *parser) primary() *syntax {
	switch t := p.peek(); {
	case p.take("("):
		defer p.expect(")")
		return p.or()
	case t.kind == numberToken:
		return &syntax{form: numberForm, text: p.next().text}
	case t.kind == symbolToken && (t.text == "-" || t.text == "+") && p.tokens[1].kind == numberToken:
		return &syntax{form: numberForm, text: p.next().text + p.next().text}
	case t.kind == quotedToken && !isText(p.tokens[1]):
		return &syntax{form: quotedForm, text: p.next().text}
	case isText(t):
		return p.text()
	case t.kind == wordToken:
		return p.word()
	case t.kind == nameToken:
		return p.column(p.next().text)
	}
	p.unexpected()
	return &syntax{}
}

func isText(t token) bool { return t.kind == stringToken || t.kind == quotedToken }

// text joins strings that follow each other, as Spark does.
func (p *parser) text() *syntax {
	var joined strings.Builder
	for isText(p.peek()) {
		joined.WriteString(p.next().text)
	}
	return &syntax{form: stringForm, text: joined.String()}
}

var keywords = []string{"null", "true", "false"}

func (p *parser) word() *syntax {
	word := p.next().text
	switch name := strings.ToLower(word); {
	case slices.Contains(keywords, name):
		return call(name)
	case isText(p.peek()) && name == "x":
		return call("unhex", p.text())
	case isText(p.peek()) && isTime(kinds[name]):
		return cast(p.text(), &delta.Type{Kind: kinds[name]})
	case !p.take("("):
		return p.column(word)
	case name == "cast":
		defer p.expect(")")
		s := p.or()
		p.expect("as")
		return cast(s, p.primitiveType())
	case name == "extract":
		defer p.expect(")")
		part := &syntax{form: stringForm, text: p.next().text}
		p.expect("from")
		return call("date_part", part, p.or())
	default:
		return call(name, p.list()...)
	}
}

func (p *parser) column(first string) *syntax {
	s := &syntax{form: columnForm, path: []string{first}}
	for p.take(".") {
		if kind := p.peek().kind; kind != wordToken && kind != nameToken {
			p.unexpected()
		}
		s.path = append(s.path, p.next().text)
	}
	return s
}
