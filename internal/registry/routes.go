package registry

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"lakeward/internal/auth"
	"lakeward/internal/schemas"
)

const (
	// ContentType is the media type of the API.
	ContentType = "application/vnd.schemaregistry.v1+json"
	// bodyBytesMax leaves room for the escapes of the largest schema.
	bodyBytesMax = 3 * TextBytesMax
	// callTimeout ends a call while its answer can still be written.
	callTimeout = 20 * time.Second
)

type handler func(*call) (any, error)

type route struct {
	pattern string
	right   auth.Right
	handle  handler
}

func constant(answer any) handler { return func(*call) (any, error) { return answer, nil } }

var routes = []route{
	{"GET /subjects", auth.Read, (*call).listSubjects},
	{"POST /subjects/{subject}", auth.Read, (*call).lookUp},
	{"DELETE /subjects/{subject}", auth.Admin, (*call).deleteSubject},
	{"GET /subjects/{subject}/metadata", auth.Read, (*call).latestWithMetadata},
	{"GET /subjects/{subject}/versions", auth.Read, (*call).listVersions},
	{"POST /subjects/{subject}/versions", auth.Write, (*call).register},
	{"GET /subjects/{subject}/versions/{version}", auth.Read, (*call).getVersion},
	{"DELETE /subjects/{subject}/versions/{version}", auth.Admin, (*call).deleteVersion},
	{"GET /subjects/{subject}/versions/{version}/schema", auth.Read, onlyText((*call).getVersion)},
	{"GET /subjects/{subject}/versions/{version}/referencedby", auth.Read, (*call).referencedBy},
	{"GET /schemas", auth.Read, (*call).listSchemas},
	{"GET /schemas/types", auth.Read, constant([]schemas.Kind{schemas.JSON, schemas.Protobuf, schemas.Avro})},
	{"GET /schemas/ids/{id}", auth.Read, (*call).getSchema},
	{"GET /schemas/ids/{id}/schema", auth.Read, onlyText((*call).getSchema)},
	{"GET /schemas/ids/{id}/subjects", auth.Read, (*call).subjectsOfSchema},
	{"GET /schemas/ids/{id}/versions", auth.Read, (*call).versionsOfSchema},
	{"GET /schemas/guids/{guid}", auth.Read, (*call).getSchema},
	{"GET /schemas/guids/{guid}/ids", auth.Read, (*call).idsOfGUID},
	{"POST /compatibility/subjects/{subject}/versions", auth.Read, (*call).checkCompatibility},
	{"POST /compatibility/subjects/{subject}/versions/{version}", auth.Read, (*call).checkCompatibility},
	{"GET /config", auth.Read, (*call).getConfig},
	{"PUT /config", auth.Admin, (*call).putConfig},
	{"DELETE /config", auth.Admin, (*call).deleteConfig},
	{"GET /config/{subject}", auth.Read, (*call).getConfig},
	{"PUT /config/{subject}", auth.Admin, (*call).putConfig},
	{"DELETE /config/{subject}", auth.Admin, (*call).deleteConfig},
	{"GET /mode", auth.Read, (*call).getMode},
	{"PUT /mode", auth.Admin, (*call).putMode},
	{"DELETE /mode", auth.Admin, (*call).deleteMode},
	{"GET /mode/{subject}", auth.Read, (*call).getMode},
	{"PUT /mode/{subject}", auth.Admin, (*call).putMode},
	{"DELETE /mode/{subject}", auth.Admin, (*call).deleteMode},
	{"GET /contexts", auth.Read, constant([]string{"."})},
}

// ErrOff is what Mount's function returns on a node that uses another registry.
var ErrOff error = &Error{codeNoRoute, "the built-in schema registry is off, since this server has --registry-url; point the client at that registry"}

// Mount adds the API to mux. Open returns the registry, or why there is none.
func Mount(mux *http.ServeMux, open func() (*Registry, error)) {
	for _, route := range routes {
		serve := func(w http.ResponseWriter, r *http.Request) {
			var answer any
			registry, err := open()
			if err == nil {
				answer, err = registry.serve(w, r, route)
			} else if CodeOf(err) == 0 {
				err = refuse(codeUnavailable, "the server is not ready: %v", err)
			}
			respond(w, r, answer, err)
		}
		mux.HandleFunc(route.pattern, serve)
		mux.HandleFunc(route.pattern+"/{$}", serve)
	}
	// Serializers ask for associations first, and take a 404 for none.
	for _, root := range []string{"subjects", "schemas", "compatibility", "config", "mode", "contexts", "associations"} {
		mux.HandleFunc("/"+root+"/", func(w http.ResponseWriter, r *http.Request) {
			respond(w, r, nil, refuse(codeNoRoute, "this registry has no route %s %.250q; a slash in a subject is written %%2F", r.Method, r.URL.EscapedPath()))
		})
	}
}

func (r *Registry) serve(w http.ResponseWriter, request *http.Request, route route) (_ any, err error) {
	ctx, cancel := context.WithTimeout(request.Context(), callTimeout)
	defer cancel()
	c := &call{Registry: r, Request: request, ctx: ctx, principal: auth.FromContext(ctx), query: request.URL.Query()}
	if text := request.PathValue("subject"); text != "" {
		if c.subject, err = subjectName(text); err != nil {
			return nil, err
		}
	}
	if err := c.may(route.right, c.subject); err != nil {
		return nil, err
	}
	if request.Method == http.MethodPost || request.Method == http.MethodPut {
		size := request.ContentLength
		if size < 0 || size > bodyBytesMax {
			size = bodyBytesMax
		}
		if r.bodies.Acquire(ctx, size) != nil {
			return nil, refuse(codeUnavailable, "the registry is busy with other large requests; try again")
		}
		defer r.bodies.Release(size)
		c.body, err = io.ReadAll(http.MaxBytesReader(w, request.Body, bodyBytesMax))
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return nil, refuse(codeTooLarge, "the request has more than %d bytes; split the schema with references", bodyBytesMax)
		} else if err != nil {
			return nil, refuse(codeBadRequest, "reading the request: %v; send it again", err)
		}
	}
	// A new data directory must not deny what the lake knows.
	if !r.ledger.Loaded() {
		if err := r.Refresh(ctx); err != nil {
			return nil, err
		}
	}
	answer, err := route.handle(c)
	if route.right != auth.Read || !Missing(err) {
		return answer, err
	}
	// Another server may have registered it. Whoever is told that an id is unknown
	// gives up on a record, so that is never said on a guess.
	if stale := r.Refresh(ctx); stale == nil {
		return route.handle(c)
	} else if c.subject == "" {
		return nil, stale
	}
	return nil, err
}

func respond(w http.ResponseWriter, r *http.Request, answer any, err error) {
	contentType := ContentType
	if accept := r.Header.Get("Accept"); !strings.Contains(accept, ContentType) {
		for _, other := range []string{"application/json", "application/vnd.schemaregistry+json"} {
			if strings.Contains(accept, other) {
				contentType = other
			}
		}
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err != nil {
		refusal, ok := errors.AsType[*Error](err)
		if !ok {
			refusal = &Error{codeStore, err.Error()}
		}
		if refusal.Status() == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(refusal.Status())
		answer = refusal
	}
	// A failed write means that the client left.
	if text, ok := answer.(plainText); ok {
		_, _ = io.WriteString(w, string(text))
		return
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(answer)
}
