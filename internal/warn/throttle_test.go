package warn

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestThrottle(t *testing.T) {
	for name, c := range map[string]struct {
		level slog.Level
		log   func(l *slog.Logger, i int)
		lines int
		last  string
	}{
		"many tables": {
			log:   func(l *slog.Logger, i int) { l.With("table", i).WithGroup("g").Error("parked") },
			lines: 11, last: `level=ERROR msg="left out lines that repeat" message=parked lines=990`,
		},
		"events":             {log: func(l *slog.Logger, _ int) { l.Info("made") }, lines: 101, last: "message=made lines=900"},
		"a client's text":    {log: func(l *slog.Logger, i int) { l.Warn(fmt.Sprint(i)) }, lines: 267, last: "message=various lines=734"},
		"up to the bound":    {log: func(l *slog.Logger, i int) { l.Warn(fmt.Sprint(i % 100)) }, lines: 1000, last: "msg=99"},
		"debug shows it all": {level: slog.LevelDebug, log: func(l *slog.Logger, _ int) { l.Warn("full") }, lines: 1000, last: "msg=full"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var out bytes.Buffer
				handler, _ := Throttle(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: c.level}))
				logger := slog.New(handler)
				for minute := range 2 {
					out.Reset()
					for i := range 1000 {
						c.log(logger, i)
					}
					time.Sleep(window)
					synctest.Wait()
					if lines := strings.Count(out.String(), "\n"); lines != c.lines || !strings.HasSuffix(out.String(), c.last+"\n") {
						t.Errorf("minute %d has %d lines, want %d that end with %s", minute, lines, c.lines, c.last)
					}
				}
			})
		})
	}
}

func TestFlushCountsTheMinuteThatHasBegunOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		handler, flush := Throttle(slog.NewTextHandler(&out, nil))
		for range troublesMax + 3 {
			slog.New(handler).Warn("full")
		}
		flush()
		flushed := out.String()
		time.Sleep(window)
		synctest.Wait()
		if !strings.HasSuffix(flushed, "message=full lines=3\n") || out.String() != flushed {
			t.Errorf("at the flush:\n%s\na minute later:\n%s", flushed, &out)
		}
	})
}

// Throttle tells lines apart by their message, so what varies belongs in the attributes.
func TestNoMessageIsFormatted(t *testing.T) {
	calls, files := 0, token.NewFileSet()
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "../.." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil || !bytes.Contains(text, []byte("ogger.")) && !bytes.Contains(text, []byte(".Warn(")) {
			return err
		}
		file, err := parser.ParseFile(files, path, text, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			message := messageOf(node)
			if message == nil {
				continue
			}
			calls++
			for part := range ast.Preorder(message) {
				if _, formatted := part.(*ast.CallExpr); formatted {
					t.Errorf("%s: the message is made by a call", files.Position(part.Pos()))
				}
			}
		}
		return nil
	})
	if err != nil || calls < 50 {
		t.Errorf("found %d calls of a logger: %v", calls, err)
	}
}

// messageOf returns nil unless node is like logger.Warn(message), or a Limiter's Warn(reason, message).
func messageOf(node ast.Node) ast.Expr {
	call, ok := node.(*ast.CallExpr)
	if !ok || len(call.Args) == 0 {
		return nil
	}
	method, ok := call.Fun.(*ast.SelectorExpr)
	if !ok || !slices.Contains([]string{"Info", "Warn", "Error"}, method.Sel.Name) {
		return nil
	}
	receiver := method.X
	if field, ok := receiver.(*ast.SelectorExpr); ok {
		receiver = field.Sel
	}
	if name, ok := receiver.(*ast.Ident); ok && strings.EqualFold(name.Name, "logger") {
		return call.Args[0]
	}
	if method.Sel.Name == "Warn" && len(call.Args) > 1 {
		return call.Args[1]
	}
	return nil
}
