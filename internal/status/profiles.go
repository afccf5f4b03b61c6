package status

import (
	"fmt"
	"net/http"
	"net/http/pprof"
	"strconv"

	"lakeward/internal/auth"
)

// profileSecondsMax bounds how long a profile or a trace may hold its connection.
const profileSecondsMax = 300

// ProfileRoutes adds Go's profiles, for those who administer every topic. Their handlers
// extend the write time-out by the seconds that are asked for. The command line is left out.
func ProfileRoutes(mux *http.ServeMux) {
	for name, serve := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
		mux.HandleFunc("GET /debug/pprof/"+name, func(w http.ResponseWriter, r *http.Request) {
			if !allowed(w, auth.FromContext(r.Context()).CheckAll(auth.Admin)) {
				return
			}
			if asked := r.FormValue("seconds"); asked != "" {
				if seconds, err := strconv.Atoi(asked); err != nil || seconds < 1 || seconds > profileSecondsMax {
					answer(w, http.StatusBadRequest, errorBody{fmt.Sprintf("seconds must be a whole number from 1 to %d", profileSecondsMax)})
					return
				}
			}
			serve(w, r)
		})
	}
}
