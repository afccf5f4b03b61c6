package registry

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

const (
	modeReadWrite = "READWRITE"
	modeReadOnly  = "READONLY"
	// modeOverride, as the registry's mode, overrules those of subjects.
	modeOverride = "READONLY_OVERRIDE"
	modeImport   = "IMPORT"
)

var modes = []string{modeReadWrite, modeReadOnly, modeOverride, modeImport}

// configAnswer and configChange differ in one name, as Confluent's do.
type configAnswer struct {
	Level     string `json:"compatibilityLevel"`
	Normalize *bool  `json:"normalize,omitempty"`
}

type configChange struct {
	Level     string `json:"compatibility,omitempty"`
	Normalize *bool  `json:"normalize,omitempty"`
}

type modeBody struct {
	Mode string `json:"mode"`
}

func (c *call) writable() error {
	if mode := c.state.inForce(c.subject).Mode; mode == modeReadOnly || mode == modeOverride {
		return refuse(codeNotPermitted, "Subject %s is in read-only mode; set its mode, or the registry's, to READWRITE", cmp.Or(c.subject, "(all)"))
	}
	return nil
}

// edit changes the settings of the call's subject, and returns those in force before.
func (c *call) edit(do func(*settings) error) (settings, error) {
	return change(c.ctx, c.Registry, func() (settings, []definition, error) {
		own := c.state.own(c.subject)
		if err := do(&own); err != nil || own == c.state.own(c.subject) {
			return c.state.inForce(c.subject), nil, err
		}
		return c.state.inForce(c.subject), []definition{&own}, nil
	})
}

func (c *call) getConfig() (any, error) {
	if own := c.state.own(c.subject); c.subject != "" && own.Level == "" && own.Normalize == nil && !c.flag("defaultToGlobal") {
		return nil, refuse(codeNoCompatibility, "Subject '%s' does not have subject-level compatibility configured", c.subject)
	}
	s := c.state.inForce(c.subject)
	return configAnswer{s.Level, s.Normalize}, nil
}

func (c *call) putConfig() (any, error) {
	var sent struct {
		configChange
		// What a GET answers can be put back.
		CompatibilityLevel string
	}
	var fields map[string]json.RawMessage
	if err := cmp.Or(c.decode(&sent), c.decode(&fields)); err != nil {
		return nil, err
	}
	for name, value := range fields {
		known := slices.Contains([]string{"compatibility", "compatibilitylevel", "normalize"}, strings.ToLower(name))
		if !known && !slices.Contains([]string{"null", "false", `""`, "{}"}, string(value)) {
			return nil, refuse(codeNotPermitted, "this registry has no setting %.100q; it has compatibility and normalize", name)
		}
	}
	sent.Level = strings.ToUpper(strings.TrimSpace(cmp.Or(sent.Level, sent.CompatibilityLevel)))
	if !slices.Contains(levels, sent.Level) && (sent.Level != "" || sent.Normalize == nil) {
		return nil, refuse(codeInvalidLevel, "Invalid compatibility level %.40q; use one of %s", sent.Level, strings.Join(levels, ", "))
	}
	_, err := c.edit(func(s *settings) error {
		s.Level, s.Normalize = cmp.Or(sent.Level, s.Level), cmp.Or(sent.Normalize, s.Normalize)
		return c.writable()
	})
	return sent.configChange, err
}

func (c *call) deleteConfig() (any, error) {
	before, err := c.edit(func(s *settings) error {
		if c.subject != "" && s.Level == "" && s.Normalize == nil {
			return noSubject(c.subject)
		}
		s.Level, s.Normalize = "", nil
		return c.writable()
	})
	return configAnswer{before.Level, before.Normalize}, err
}

func (c *call) getMode() (any, error) {
	if c.subject != "" && c.state.own(c.subject).Mode == "" && !c.flag("defaultToGlobal") {
		return nil, refuse(codeNoMode, "Subject '%s' does not have subject-level mode configured", c.subject)
	}
	return modeBody{c.state.inForce(c.subject).Mode}, nil
}

func (c *call) putMode() (any, error) {
	var sent modeBody
	if err := c.decode(&sent); err != nil {
		return nil, err
	}
	if sent.Mode = strings.ToUpper(strings.TrimSpace(sent.Mode)); !slices.Contains(modes, sent.Mode) {
		return nil, refuse(codeInvalidMode, "Invalid mode %.40q; use one of %s", sent.Mode, strings.Join(modes, ", "))
	}
	inTheWay := func(subject string) bool {
		return (c.subject == "" || c.subject == subject) && len(c.state.versions(subject, false)) > 0
	}
	_, err := c.edit(func(s *settings) error {
		if sent.Mode == modeImport && c.state.inForce(c.subject).Mode != modeImport && !c.flag("force") && slices.ContainsFunc(c.state.names(), inTheWay) {
			return refuse(codeNotPermitted, "Cannot import since found existing subjects; add ?force=true to import beside them")
		}
		s.Mode = sent.Mode
		return nil
	})
	return sent, err
}

func (c *call) deleteMode() (any, error) {
	before, err := c.edit(func(s *settings) error {
		if c.subject != "" && s.Mode == "" {
			return noSubject(c.subject)
		}
		s.Mode = ""
		return nil
	})
	return modeBody{before.Mode}, err
}
