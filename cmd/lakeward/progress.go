package main

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

const (
	eraseLine        = "\r\x1b[K"
	barCells         = 20
	progressInterval = 100 * time.Millisecond
)

// progress shows notices, and on a terminal one line that is redrawn in place. Any
// goroutine may call it. It ignores write errors, which must not end a command's work.
type progress struct {
	mu  sync.Mutex
	out io.Writer
	// width is the terminal's, or 0 if there is to be no line.
	width   int
	drawnAt time.Time
	// open says that the terminal's last line is ours.
	open bool
}

func newProgress(out io.Writer) *progress {
	return &progress{out: out, width: screenOf(out).width}
}

// draw calls describe, under the lock, only if a line is due. The line must be ASCII.
func (p *progress) draw(describe func() string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.width > 0 && time.Since(p.drawnAt) >= progressInterval {
		line := describe()
		// A line that wraps could not be erased.
		_, _ = io.WriteString(p.out, eraseLine+line[:min(len(line), p.width-1)])
		p.drawnAt, p.open = time.Now(), true
	}
}

func (p *progress) notice(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	_, _ = fmt.Fprintln(p.out, printable(text))
}

// end removes the line for good.
func (p *progress) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	p.width = 0
}

func (p *progress) erase() {
	if p.open {
		_, _ = io.WriteString(p.out, eraseLine)
		p.open, p.drawnAt = false, time.Time{}
	}
}

func bar(done, total int64) string {
	share := min(1, max(0, float64(done)/float64(max(1, total))))
	cells := int(share * barCells)
	return fmt.Sprintf("[%s%s] %3d%% ", strings.Repeat("#", cells), strings.Repeat("-", barCells-cells), int(100*share))
}
