package engine

import (
	"fmt"
	"net/http"
	"time"
)

// ReadinessHandler answers 200 while the state is Running, and otherwise 503. The body's first line
// is the state, and a further line gives each of Stats.Stalls. A stall does not fail it.
func (a *App) ReadinessHandler() http.Handler {
	return a.probe(func(state State) bool { return state == Running })
}

// LivenessHandler answers 200 until Run has returned, and then 503. A long
// restore or an outage of Kafka does not fail it, as a restart would fix
// neither; a stuck callback does, once Config.CallbackTimeout ends the run.
func (a *App) LivenessHandler() http.Handler {
	return a.probe(func(state State) bool { return state != Stopped })
}

func (a *App) probe(healthy func(State) bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		state := a.State()
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("Cache-Control", "no-store")
		if !healthy(state) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = fmt.Fprintln(w, state) // the client may have gone
		for _, s := range a.presentStalls() {
			_, _ = fmt.Fprintf(w, "stalled by %s for %v\n", s.Cause, s.For.Round(time.Second)) // no Message, as probes are often open to all
		}
	})
}
