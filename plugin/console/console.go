// Package console serves a read-only web page that shows one instance at work:
// its topology with rates, its tasks, drops and warnings, and a lookup of any key.
//
// The page shows stored values to whoever reaches it. docs/monitoring.md says
// how to put it behind authentication.
package console

import (
	"crypto/rand"
	"embed"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"time"

	"github.com/freshet-go/freshet/engine"
)

//go:embed assets
var assets embed.FS

// policy lets the page load only its own files, and makes the browser refuse any string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Config configures a console. The zero value is ready to use.
type Config struct {
	// Queries limits the stores in which keys can be looked up, and says how to
	// reach the instances that have the other keys.
	Queries engine.QueryConfig
	// NoLookup turns the key lookup off, so that no stored value is served.
	NoLookup bool
}

// New returns the console of app. It answers at whatever path it is given, with
// or without a trailing slash, and needs no other.
func New(app *engine.App, cfg Config) (http.Handler, error) {
	queries, err := app.QueryHandler(cfg.Queries)
	if err != nil {
		return nil, fmt.Errorf("console: %w", err)
	}
	if cfg.NoLookup {
		queries = nil
	}
	return &handler{app: app, queries: queries, id: rand.Text(), started: time.Now()}, nil
}

type handler struct {
	app *engine.App
	// queries is nil under NoLookup.
	queries http.Handler
	id      string
	started time.Time
}

// ServeHTTP routes by the query alone, as a router or proxy may have changed the path.
func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Cache-Control", "no-store")
	switch params := r.URL.Query(); {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "the console is read-only: use GET", http.StatusMethodNotAllowed)
	case params.Has("stats"):
		h.serveSnapshot(w)
	case params.Has("store"):
		h.serveQuery(w, r, params)
	case params.Has("asset"):
		serveAsset(w, r, params.Get("asset"))
	default:
		serveAsset(w, r, "index.html")
	}
}

// serveQuery turns ?store=STORE&key=KEY into the QueryHandler's /STORE?key=KEY.
func (h *handler) serveQuery(w http.ResponseWriter, r *http.Request, params url.Values) {
	if h.queries == nil {
		http.Error(w, "the key lookup is turned off", http.StatusForbidden)
		return
	}
	query := r.Clone(r.Context())
	query.URL = &url.URL{Path: "/" + params.Get("store")}
	params.Del("store")
	query.URL.RawQuery = params.Encode()
	h.queries.ServeHTTP(w, query)
}

// contentTypes is fixed, as a host's own table may call a script plain text, which the browser would refuse.
var contentTypes = map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

func serveAsset(w http.ResponseWriter, r *http.Request, name string) {
	content, err := assets.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)]+"; charset=utf-8")
	_, _ = w.Write(content) // the client may have gone
}
