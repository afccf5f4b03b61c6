package check

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"lakeward/internal/config"
	"lakeward/internal/definitions"
	"lakeward/internal/delta"
	"lakeward/internal/lakereader"
	"lakeward/internal/store/lakes"
	"lakeward/lakewriter"
)

const rejectedSuffix = "~rejected"

// Table verifies a table, and its rejected table if it has one.
func Table(ctx context.Context, c *config.Config, name string, report func(Finding)) {
	topic, rejected := strings.CutSuffix(name, rejectedSuffix)
	verifyTable(ctx, c.Defaults.Lake, c.Topic(topic), name, true, report)
	if !rejected && fs.ValidPath(name) {
		verifyTable(ctx, c.Defaults.Lake, c.Topic(topic), name+rejectedSuffix, false, report)
	}
}

func verifyTable(ctx context.Context, home string, settings config.Topic, name string, required bool, report func(Finding)) {
	subject := about{"table", name, report}
	fail := func(err error) {
		text := strings.TrimPrefix(err.Error(), `table "`+name+`"`)
		subject.say(Problem, "%s", strings.TrimLeft(text, ":, "))
	}
	lake, err := definitions.Located(ctx, home, name, settings, lakes.Open)
	if err != nil {
		fail(err)
		return
	}
	table, err := lakereader.Open(ctx, lake, name)
	if errors.Is(err, fs.ErrNotExist) {
		if required {
			subject.say(Problem, "%v; 'lakeward tables --lake %s' lists the tables there", err, settings.Lake)
		}
		return
	} else if err != nil {
		fail(err)
		return
	}
	problems, notes := table.Verify(ctx)
	log, err := delta.Open(ctx, lake, name)
	if err == nil {
		err = lakewriter.Preview(ctx, log, name, settings, nil, nil)
	}
	if len(problems) == 0 {
		s, appendable := table.Summary(), "; Lakeward can append to it"
		if err != nil {
			appendable = ""
		}
		subject.say(OK, "version %d with %s agrees with its log%s", s.Version, count(int64(s.Files), "file"), appendable)
	}
	for _, problem := range problems {
		fail(problem)
	}
	if err != nil {
		fail(err)
	}
	for _, note := range notes {
		subject.say(Note, "%s", note)
	}
}
