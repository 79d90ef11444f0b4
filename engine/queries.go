package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/freshet-go/freshet/internal/core/query"
	"github.com/freshet-go/freshet/serde"
)

// mostWindows bounds one answer.
const mostWindows = 10_000

var errBadQuery = errors.New("the query is wrong")

// QueryConfig configures a QueryHandler.
type QueryConfig struct {
	// Stores names those to serve. It defaults to all that can be read.
	Stores []string
	// Transport reaches the other instances. It defaults to http.DefaultTransport.
	Transport http.RoundTripper
}

// QueryHandler serves committed state as JSON, and forwards a query for another
// instance's key to that instance's Config.QueryURL, with its Authorization and
// Cookie headers. It has no authentication of its own. Under any path that ends in a slash:
//
//	GET ./                                  lists the stores
//	GET ./STORE?key=KEY                     a key's value, or 404
//	GET ./STORE?key=KEY&from=TIME&to=TIME   a key's windows; the times are optional
//
// With &stale=true a standby answers if the owner cannot, and the answer's staleMs says how far behind it may be.
// With &markOpen=true, an aggregation's windows that can still change have "open": true.
func (a *App) QueryHandler(cfg QueryConfig) (http.Handler, error) {
	h := &queryHandler{app: a, stores: a.stores, transport: cmp.Or(cfg.Transport, http.DefaultTransport)}
	if len(cfg.Stores) > 0 {
		h.stores = query.Catalog{}
	}
	for _, name := range cfg.Stores {
		store, err := a.stores.Find(name)
		if err != nil {
			return nil, err
		}
		h.stores[name] = store
	}
	return h, nil
}

type queryHandler struct {
	app       *App
	stores    query.Catalog
	transport http.RoundTripper
}

func (h *queryHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	switch _, name := path.Split(r.URL.Path); {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		refuse(w, http.StatusMethodNotAllowed, errors.New("state is read-only: use GET"))
	case name == "":
		stores := []query.Description{}
		for _, name := range h.stores.Names() {
			stores = append(stores, h.stores[name].Describe())
		}
		answer(w, http.StatusOK, map[string]any{"stores": stores})
	default:
		h.serveKey(w, r, name)
	}
}

func (h *queryHandler) serveKey(w http.ResponseWriter, r *http.Request, name string) {
	store, err := h.stores.Find(name)
	if err != nil {
		refuse(w, http.StatusBadRequest, fmt.Errorf("no store %q is served here, only %q", name, h.stores.Names()))
		return
	}
	q := &request{reader: reader{h.app, store}}
	if err := q.parse(r.URL.RawQuery); err != nil {
		refuse(w, http.StatusBadRequest, err) // not 404, which says that a key is absent
		return
	}
	l := q.lookup
	forwarded := r.Header.Get(forwardedHeader) != ""
	l.stale = l.stale && forwarded // otherwise the owner is asked first
	q.result, err = q.find(r.Context(), l)
	if !forwarded {
		var answered bool
		answered, err = h.askOthers(w, r, q, err)
		if answered {
			return
		}
	}
	if !q.markOpen {
		q.result.closedThrough = nil
	}
	entries, stale := q.result.entries, q.result.stale
	_, elsewhere := errors.AsType[*ElsewhereError](err)
	cutShort := err != nil && r.Context().Err() != nil
	switch {
	case errors.Is(err, errBadQuery):
		refuse(w, http.StatusBadRequest, err)
	case elsewhere || cutShort || errors.Is(err, ErrStateUnavailable) || errors.Is(err, serde.ErrUnavailable):
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusServiceUnavailable, err)
	case err != nil:
		refuse(w, http.StatusInternalServerError, err)
	case len(entries) == 0:
		w.Header().Set(absentHeader, "true")
		w.Header().Set(staleHeader, stale.String())
		answer(w, http.StatusNotFound, refusal{q.absence(), stale.Milliseconds()})
	case len(entries) > mostWindows:
		refuse(w, http.StatusBadRequest, fmt.Errorf("the key has more than %d windows: narrow the times with from and to", mostWindows))
	default:
		answer(w, http.StatusOK, store.Show(entries, q.result.closedThrough, stale))
	}
}

// request is one query of a QueryHandler, with what has been found so far.
type request struct {
	reader
	lookup
	// markOpen has the answer say which windows are open.
	markOpen bool
	result   found
}

// take notes one partition's answer. An absence is as stale as the stalest partition that has said so.
func (q *request) take(f found) {
	if len(f.entries) == 0 {
		f.stale = max(f.stale, q.result.stale)
	}
	q.result = f
}

func (q *request) absence() string {
	nothing := fmt.Sprintf("store %q has nothing for this key", q.store.Name)
	switch {
	case q.store.Windows == nil || q.from.IsZero() && q.to.IsZero():
		return nothing
	case !q.to.IsZero() && q.from.After(q.to):
		return nothing + " in these times, as from is after to"
	}
	return nothing + " in these times"
}

func (q *request) parse(rawQuery string) error {
	l := &q.lookup
	params, err := url.ParseQuery(rawQuery)
	if err != nil {
		return err
	}
	if !params.Has("key") {
		return errors.New("the query has no key: add ?key=")
	}
	l.limit = mostWindows + 1
	for _, name := range slices.Sorted(maps.Keys(params)) {
		switch text := params.Get(name); name {
		case "key":
			l.key, err = q.store.ParseKey(text)
		case "from":
			l.from, err = parseTime(text)
		case "to":
			l.to, err = parseTime(text)
		case "stale":
			l.stale, err = strconv.ParseBool(text)
		case "markOpen":
			q.markOpen, err = strconv.ParseBool(text)
		case "partition":
			var partition int64
			partition, err = strconv.ParseInt(text, 10, 32)
			l.partitions = []int32{int32(partition)}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func parseTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return t, fmt.Errorf("%q is not a time such as 2030-01-02T15:04:05Z; write a zone's + as %%2B", text)
	}
	return t, nil
}

func answer(w http.ResponseWriter, status int, body any) {
	text, err := query.Marshal(body)
	if err != nil {
		refuse(w, http.StatusInternalServerError, fmt.Errorf("the value has no JSON form, so give its type a MarshalJSON method: %w", err))
		return
	}
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n')) // the client may have gone
}

func refuse(w http.ResponseWriter, status int, err error) {
	answer(w, status, refusal{Error: err.Error()})
}

type refusal struct {
	Error   string `json:"error"`
	StaleMs int64  `json:"staleMs,omitzero"`
}
