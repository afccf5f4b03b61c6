package gcs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"lakeward/internal/store/location"
	"lakeward/internal/store/object"
)

// The emulator takes no credentials, so this server stands in for Google's two.
func TestCredentialsFromAFile(t *testing.T) {
	var deleted atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token" && r.FormValue("refresh_token") == "lasting":
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"access_token":"brief","expires_in":3600}`)
		case r.Header.Get("Authorization") != "Bearer brief":
			w.WriteHeader(http.StatusUnauthorized)
		case deleted.Load():
			http.Error(w, "The specified bucket does not exist.", http.StatusNotFound)
		case strings.HasSuffix(r.URL.Path, "/o"):
			_, _ = io.WriteString(w, "{}")
		default:
			http.Error(w, "No such object: bucket/a", http.StatusNotFound)
		}
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "credentials.json")
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
	lake := object.NewShared(object.Options{}).Open(location.Location{Cloud: location.GCS, Bucket: "bucket"},
		func(ctx context.Context) (object.Bucket, error) { return connectSigned(ctx, server.URL, "bucket") })

	if _, err := lake.Get(t.Context(), "a"); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file of credentials gives %v", err)
	}
	credentials := fmt.Sprintf(`{"type":"authorized_user","client_id":"c","client_secret":"s","refresh_token":"lasting","token_uri":"%s/token"}`, server.URL)
	if err := os.WriteFile(file, []byte(credentials), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := lake.Get(t.Context(), "a"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing object gives %v", err)
	}
	deleted.Store(true)
	if _, err := lake.Get(t.Context(), "a"); !errors.Is(err, object.ErrNoBucket) {
		t.Errorf("a deleted bucket gives %v", err)
	}
}
