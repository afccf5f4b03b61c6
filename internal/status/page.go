package status

import (
	"context"
	"embed"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"lakeward/internal/activity"
	"lakeward/internal/auth"
)

//go:embed page/*.html page/*.css page/*.js page/*.svg
var pageFiles embed.FS

// pagePolicy lets the page load only its own files, and makes the browser refuse any text as markup.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

const (
	// surveyLife is how long all visitors share one survey.
	surveyLife = time.Second
	// detailsMax is how many tables' details are gathered at once.
	detailsMax = 4
)

// Page is what the status page needs beside the tables.
type Page struct {
	// Nodes asks every live node, and includes those that do not answer. It returns within seconds.
	Nodes func(context.Context, activity.Query) []Node
	// Serving returns nil while Nodes may be called.
	Serving func() error
	Pooled  bool
	Doors   Doors
}

// page serves the status page's files and its data, which are no stable interface.
type page struct {
	Page
	tables  func() []Table
	details chan struct{}

	// mu is held during a survey, so that visitors wait for it and start no other.
	mu     sync.Mutex
	latest *survey
}

func mountPage(mux *http.ServeMux, source Source) {
	p := &page{Page: source.Page, tables: source.Tables, details: make(chan struct{}, detailsMax)}
	mux.HandleFunc("GET /{$}", serveRoot)
	mux.HandleFunc("GET /status/data", p.serveData)
	mux.HandleFunc("GET /status/{file}", func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, r.PathValue("file")) })
}

// serveRoot gives a schema registry's clients the empty object by which they test a connection.
func serveRoot(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Vary", "Accept")
	if accept := r.Header.Get("Accept"); strings.Contains(accept, "json") && !strings.Contains(accept, "text/html") {
		answer(w, http.StatusOK, struct{}{})
		return
	}
	serveFile(w, r, "index.html")
}

// contentTypes are stated here, since a system's own list can be wrong.
var contentTypes = map[string]string{
	"html": "text/html; charset=utf-8", "css": "text/css; charset=utf-8", "js": "text/javascript; charset=utf-8", "svg": "image/svg+xml",
}

func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	file, err := pageFiles.Open("page/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	defer func() { _ = file.Close() }()
	_, extension, _ := strings.Cut(name, ".")
	protect(w.Header())
	w.Header().Set("Content-Type", contentTypes[extension])
	_, _ = io.Copy(w, file) // A failed write means that the client left.
}

func protect(header http.Header) {
	header.Set("Content-Security-Policy", pagePolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
}

func (p *page) serveData(w http.ResponseWriter, r *http.Request) {
	protect(w.Header())
	if err := p.Serving(); err != nil {
		answer(w, http.StatusServiceUnavailable, errorBody{err.Error()})
		return
	}
	principal, query := auth.FromContext(r.Context()), r.URL.Query()
	all := p.survey(r.Context())
	v := newView(all, principal, p.Pooled)
	switch name := query.Get("table"); {
	case name == "":
		v.list(all, principal, query.Get("filter"))
		if v.Total == 0 {
			v.Examples = p.Doors.examples(r, "users")
		}
	case !allowed(w, principal.Check(auth.Read, name)):
		return
	default:
		v.show(p.detail(r.Context(), all, name), originOf(r))
		if e := v.Table; e != nil && e.Intake.Exists && e.Version < 0 && e.Intake.LastReceived.IsZero() && e.PendingRecords == 0 {
			v.Examples = p.Doors.examples(r, name)
		}
	}
	for i := range v.Rows {
		v.Rows[i].Verdict.Command = aimed(v.Rows[i].Verdict.Command, originOf(r))
	}
	answer(w, http.StatusOK, v)
}

func (p *page) survey(ctx context.Context) *survey {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest == nil {
		var tables []Table
		var listing sync.WaitGroup
		listing.Go(func() { tables = p.tables() })
		now := time.Now()
		nodes := p.Nodes(context.WithoutCancel(ctx), activity.Query{Now: now})
		listing.Wait()
		p.latest = newSurvey(now, tables, nodes)
		// Dropping it also leaves nothing in memory once the last visitor has gone.
		time.AfterFunc(surveyLife, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.latest = nil
		})
	}
	return p.latest
}

// detail is a survey of one table. It has no entry if there is nothing of that name.
func (p *page) detail(ctx context.Context, all *survey, name string) *survey {
	i := slices.IndexFunc(all.entries, func(e *entry) bool { return e.Name == name })
	if i < 0 {
		return &survey{}
	}
	select {
	case p.details <- struct{}{}:
		defer func() { <-p.details }()
	case <-ctx.Done():
		return &survey{}
	}
	one := newSurvey(all.at, []Table{all.entries[i].Table}, p.Nodes(ctx, activity.Query{Table: name, Now: all.at}))
	// Judged anew, fresh activity would be set against an older state.
	one.entries[0].Verdict = all.entries[i].Verdict
	return one
}
