package console

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"
	"time"

	"github.com/freshet-go/freshet/engine"
)

// snapshot is what the page polls. Only the page may rely on its form.
type snapshot struct {
	engine.Stats
	// Instance changes when another process answers, whose counts start anew.
	Instance string
	// Uptime is the clock for rates, which a slow network therefore cannot skew.
	Uptime time.Duration
	Lookup bool
}

// inMilliseconds suits JavaScript, and an event time beyond the year 9999 too.
var inMilliseconds = json.WithMarshalers(json.JoinMarshalers(
	json.MarshalToFunc(func(to *jsontext.Encoder, d time.Duration) error {
		return to.WriteToken(jsontext.Float(float64(d) / float64(time.Millisecond)))
	}),
	json.MarshalToFunc(func(to *jsontext.Encoder, t time.Time) error {
		if t.IsZero() {
			return to.WriteToken(jsontext.Null)
		}
		return to.WriteToken(jsontext.Int(t.UnixMilli()))
	}),
))

func (h *handler) serveSnapshot(w http.ResponseWriter) {
	now := snapshot{Stats: h.app.Stats(), Instance: h.id, Uptime: time.Since(h.started), Lookup: h.queries != nil}
	text, err := json.Marshal(now, inMilliseconds, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(text) // the client may have gone
}
