package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"lakeward/internal/auth"
	"lakeward/internal/definitions"
)

const (
	subjectBytesMax = 1024
	// defaultContext may qualify a subject, and changes nothing.
	defaultContext = ":.:"
	latest         = -1
)

// call is one request. A decision may outlive the handler, so it holds no writer.
type call struct {
	*Registry
	*http.Request
	ctx       context.Context
	principal *auth.Principal
	query     url.Values
	subject   string // empty if the route has none
	body      []byte
}

// flag reads a switch in any case, as Python sends "True".
func (c *call) flag(name string) bool { return strings.EqualFold(c.query.Get(name), "true") }

func (c *call) decode(into any) error {
	body := bytes.TrimPrefix(c.body, []byte("\ufeff"))
	if !utf8.Valid(body) {
		return refuse(codeBadRequest, "the request is not UTF-8; save it in that encoding")
	}
	if err := json.Unmarshal(body, into); err != nil {
		return refuse(codeBadRequest, "the request is not the JSON object that this route takes: %.300v; a schema goes in the field \"schema\", as a string", err)
	}
	return nil
}

func (c *call) number() (int32, error) {
	text := strings.TrimSpace(c.PathValue("version"))
	if strings.EqualFold(text, "latest") {
		return latest, nil
	}
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil || number < 1 && number != latest {
		return 0, refuse(codeInvalidVersion, "The specified version %.40q is not a valid version id; give 1 to 2147483647, or \"latest\"", text)
	}
	return int32(number), nil
}

func subjectName(text string) (string, error) {
	name := strings.TrimPrefix(text, defaultContext)
	switch {
	case name == "" || len(name) > subjectBytesMax || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return "", refuse(codeInvalidSubject, "The specified subject %.250q is not valid; use 1 to %d bytes of UTF-8 without control characters", text, subjectBytesMax)
	case strings.HasPrefix(name, ":."):
		return "", refuse(codeInvalidSubject, "subject %.250q is in a context, and this registry has only the default one; leave the context out", text)
	}
	return name, nil
}

// may checks a right on a subject or, without one, on the registry. Subjects that
// name no topic are shared by all: they hold imports, and schemas named for their record.
func (c *call) may(right auth.Right, subject string) error {
	topic, found := strings.CutSuffix(subject, "-value")
	if !found {
		topic, found = strings.CutSuffix(subject, "-key")
	}
	check := c.principal.CheckAny
	if found && definitions.CheckName(topic) == nil {
		check = func(right auth.Right) error { return c.principal.Check(right, topic) }
	} else if right == auth.Admin {
		check = c.principal.CheckAll
	}
	// A producer must look up what it writes with.
	if err := check(right); err != nil && (right != auth.Read || check(auth.Write) != nil) {
		return refuse(CodeForbidden, "%v", err)
	}
	return nil
}
