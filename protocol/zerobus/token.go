package zerobus

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"lakeward/internal/auth"
)

const (
	tokenPath          = "/oidc/v1/token"
	tokenFormBytesMax  = 64 << 10
	clientCredentials  = "client_credentials"
	tokenFormMediaType = "application/x-www-form-urlencoded"
)

// MountTokens adds OAuth's client credentials grant. Whoever serves mux
// authenticates each request, and puts its principal in the context.
func MountTokens(mux *http.ServeMux, guard *auth.Guard) { mux.Handle(tokenPath, tokenRoute{guard}) }

type tokenRoute struct{ guard *auth.Guard }

func (t tokenRoute) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	code, body := grant(w, r, t.guard)
	answer(w, code, body)
}

// Refuse words a failed authentication as OAuth's clients expect.
func (tokenRoute) Refuse(w http.ResponseWriter, code int, err error) {
	name := "invalid_client"
	if code == http.StatusServiceUnavailable {
		name = "temporarily_unavailable"
		w.Header().Set("Retry-After", "1")
	}
	answer(w, code, oauthError{name, err.Error()})
}

func answer(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // A failed write means that the client left.
}

type tokenBody struct {
	Token          string `json:"access_token"`
	Type           string `json:"token_type"`
	Scope          string `json:"scope"`
	ExpiresSeconds int64  `json:"expires_in"`
}

type oauthError struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

// grant ignores the scope and the table that a client asks for: the token has its user's rights.
func grant(w http.ResponseWriter, r *http.Request, guard *auth.Guard) (code int, body any) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed, oauthError{"invalid_request", "use POST"}
	}
	r.Body = http.MaxBytesReader(w, r.Body, tokenFormBytesMax)
	if r.ParseForm() != nil || len(r.PostForm["grant_type"]) != 1 {
		return http.StatusBadRequest, oauthError{"invalid_request",
			fmt.Sprintf("send grant_type=%s, once, in a body of type %s and of up to %d bytes", clientCredentials, tokenFormMediaType, tokenFormBytesMax)}
	}
	if r.PostForm.Get("grant_type") != clientCredentials {
		return http.StatusBadRequest, oauthError{"unsupported_grant_type", "the only grant_type is " + clientCredentials}
	}
	token, lifetime, err := guard.IssueToken(auth.FromContext(r.Context()))
	if err != nil {
		return http.StatusBadRequest, oauthError{"unauthorized_client", err.Error()}
	}
	return http.StatusOK, tokenBody{token, "Bearer", "all-apis", int64(lifetime / time.Second)}
}
