package importer

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

// properties are a Java client's settings. No error quotes a value that may be secret.
type properties map[string]string

const blanks = " \t\f"

var (
	keyAndValue = regexp.MustCompile(`(?s)^((?:\\.|[^\\=: \t\f])*)[ \t\f]*[=:]?(.*)$`)
	escape      = regexp.MustCompile(`(?:\\u[[:xdigit:]]{4})+|\\.`)
	// variable is the syntax of Kafka's EnvVarConfigProvider.
	variable = regexp.MustCompile(`\$\{env:(\w+)\}`)
)

// parseProperties follows java.util.Properties, and trims values as Kafka does.
func parseProperties(text string) properties {
	p := properties{}
	logical := ""
	for line := range strings.SplitSeq(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)+"\n", "\n") {
		line = strings.TrimLeft(line, blanks)
		if logical == "" && (line == "" || line[0] == '#' || line[0] == '!') {
			continue
		}
		// Java would not continue after a backslash and a space, but the writer meant it to.
		if trimmed := strings.TrimRight(line, blanks); (len(trimmed)-len(strings.TrimRight(trimmed, `\`)))%2 == 1 {
			logical += trimmed[:len(trimmed)-1]
			continue
		}
		parts := keyAndValue.FindStringSubmatch(logical + line)
		p[unescape(parts[1])], logical = strings.TrimSpace(unescape(parts[2])), ""
	}
	return p
}

func unescape(text string) string {
	return escape.ReplaceAllStringFunc(text, func(sequence string) string {
		if at := strings.IndexByte("tnrf", sequence[1]); at >= 0 {
			return "\t\n\r\f"[at : at+1]
		}
		if len(sequence) < len(`\u0000`) {
			return sequence[1:]
		}
		var units []uint16
		for digits := range strings.SplitSeq(sequence[2:], `\u`) {
			unit, _ := strconv.ParseUint(digits, 16, 16) // The pattern has checked them.
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	})
}

// expand replaces each ${env:NAME}.
func expand(text string, getenv func(string) string) (_ string, err error) {
	return variable.ReplaceAllStringFunc(text, func(reference string) string {
		name := variable.FindStringSubmatch(reference)[1]
		value := strings.TrimRight(getenv(name), "\r\n")
		if value == "" {
			err = fmt.Errorf("the environment variable %s is not set", name)
		}
		return value
	}), err
}

var jaasOption = regexp.MustCompile(`([\w.]+)\s*=\s*("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^\s;"']+)`)

// parseJAAS returns a login module's options. Variables are expanded last, so
// that a secret can have any character.
func parseJAAS(text string, getenv func(string) string) (options map[string]string, err error) {
	options = map[string]string{}
	for _, match := range jaasOption.FindAllStringSubmatch(text, -1) {
		value := match[2]
		if value[0] == '"' || value[0] == '\'' {
			value = unescape(value[1 : len(value)-1])
		}
		if options[match[1]], err = expand(value, getenv); err != nil {
			return nil, err
		}
	}
	if options["username"] == "" || options["password"] == "" {
		return nil, errors.New(`it needs a login module with username="…" and password="…"`)
	}
	return options, nil
}
