package engine_test

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest"
	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/repartitioned"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

// served is an instance with its query handler on loopback.
type served struct {
	*running
	url string
}

func (r *rig) serve(topology *stream.Topology, cfg engine.Config) served {
	server := httptest.NewUnstartedServer(nil)
	cfg.QueryURL = "http://" + server.Listener.Addr().String() + "/state/"
	return r.serveOn(server, r.newApp(topology, cfg), &http.Transport{DisableKeepAlives: true})
}

func (r *rig) serveOn(server *httptest.Server, app *engine.App, transport http.RoundTripper) served {
	queries, err := app.QueryHandler(engine.QueryConfig{Transport: transport})
	r.check(err)
	mux := http.NewServeMux()
	mux.HandleFunc("/state/", func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "Bearer right" {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		queries.ServeHTTP(w, request)
	})
	server.Config.Handler = mux
	server.Start()
	r.Cleanup(server.Close)
	return served{r.startApp(app), server.URL + "/state/"}
}

func (s served) get(path string) (status int, body string) {
	request, err := http.NewRequestWithContext(s.rig.ctx, http.MethodGet, s.url+path, nil)
	s.rig.check(err)
	request.Header.Set("Authorization", "Bearer right")
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	s.rig.check(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	s.rig.check(err)
	return response.StatusCode, string(text)
}

// awaitValue allows for no answer but the right one, an earlier state, or "ask again".
func (s served) awaitValue(store, key string, want int64) {
	s.rig.Helper()
	var status int
	var body string
	defer func() {
		if s.rig.Failed() {
			s.rig.Logf("the last answer was %d %s", status, body)
		}
	}()
	kafkatest.WaitFor(s.rig, fmt.Sprintf("%s to be %d", key, want), func() bool {
		status, body = s.get(store + "?key=" + url.QueryEscape(key))
		var got struct {
			Value int64 `json:"value"`
		}
		if err := json.Unmarshal([]byte(body), &got); err != nil || got.Value > want || !slices.Contains([]int{200, 404, 503}, status) {
			s.rig.Fatalf("%s: got %d %s, want %d", key, status, body, want)
		}
		return status == http.StatusOK && got.Value == want
	})
}

func TestAnyInstanceAnswersForAnyKey(t *testing.T) {
	for name, configure := range map[string]func(cfg *engine.Config, number int){
		"group":  func(*engine.Config, int) {},
		"static": func(cfg *engine.Config, number int) { cfg.Static = &engine.Static{Sequence: number, Count: 2} },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 4)
			byValue := partitioner.Func[string, int64](func(_ string, rec number, n int32) partitioner.Choice {
				return partitioner.One(int32(rec.Value) % n)
			})
			topology := r.build(func(b *stream.Builder) {
				s := b.Stream(r.in.Name(), readNumbers)
				r.sum(s)
				s.GroupBy(func(key string, _ int64) string { return "re/" + key }, repartitioned.With(serde.String(), serde.Int64())).
					Aggregate(add, materialized.As("rekeyed", serde.Int64()))
				s.GroupByKey(repartitioned.With(serde.String(), serde.Int64()).WithStreamPartitioner(byValue)).
					Aggregate(add, materialized.As("custom", serde.Int64()))
			})
			var instances []served
			for number := 1; number <= 2; number++ {
				cfg := r.config()
				configure(&cfg, number)
				instances = append(instances, r.serve(topology, cfg))
			}
			for _, instance := range instances {
				instance.awaitTasks(6, 0)
			}
			keys := []string{"", "..", "a b&c=d#?", "ünï", key(1), key(2), key(3), key(4), key(5), key(6), key(7), key(8)}
			for i, key := range keys {
				r.check(r.in.Write(r.ctx, number{Key: key, Value: int64(i + 1)}))
			}
			for _, instance := range instances {
				for i, key := range keys {
					instance.awaitValue("sums", key, int64(i+1))
					instance.awaitValue("rekeyed", "re/"+key, int64(i+1))
					instance.awaitValue("custom", key, int64(i+1))
				}
				for i := range 8 {
					for _, store := range []string{"sums", "custom"} {
						if status, body := instance.get(fmt.Sprint(store, "?key=absent-", i)); status != http.StatusNotFound {
							t.Errorf("an absent key of %s gave %d %s", store, status, body)
						}
					}
				}
			}

			one, other := instances[0], instances[1]
			sums := must(one.Store[string, int64]("sums"))
			var local []string
			for i, key := range keys {
				owner := must(sums.Owner(r.ctx, key))
				value, found, err := sums.Get(r.ctx, key)
				elsewhere, _ := errors.AsType[*engine.ElsewhereError](err)
				switch {
				case owner.Local && err == nil && found && value == int64(i+1) && owner.URL == one.url:
					local = append(local, key)
				case owner.Local || elsewhere == nil || elsewhere.Owner != owner || owner.URL != other.url:
					t.Errorf("%q is owned by %+v, and gave %d, %t, %v", key, owner, value, found, err)
				}
			}
			var all []string
			for row, err := range sums.All(r.ctx) {
				r.check(err)
				all = append(all, row.Key)
			}
			slices.Sort(all)
			slices.Sort(local)
			if len(local) == 0 || len(local) == len(keys) || !slices.Equal(all, local) {
				t.Errorf("All gave %q, and the keys owned here are %q", all, local)
			}
			_, err := must(one.Store[string, int64]("custom")).Owner(r.ctx, key(1))
			r.mentions(err, "custom", "StreamPartitioner")

			// Once the owner has gone, its keys are never taken for absent.
			other.stop()
			for i, key := range keys {
				kafkatest.WaitFor(t, "the key to move", func() bool {
					status, body := one.get("sums?key=" + url.QueryEscape(key))
					if status != http.StatusServiceUnavailable && !strings.Contains(body, fmt.Sprintf(`"value":%d}`, i+1)) {
						t.Fatalf("%q gave %d %s", key, status, body)
					}
					return status == http.StatusOK || name == "static"
				})
			}
		})
	}
}

func TestQueriesSeeCommittedStateOnly(t *testing.T) {
	r := newRig(t, 1)
	reached, release := make(chan struct{}), make(chan struct{})
	var hold atomic.Bool
	app := r.newApp(r.build(func(b *stream.Builder) {
		b.Stream(r.in.Name(), readNumbers).GroupByKey().Aggregate(add, materialized.As("sums", serde.Int64())).
			ToStream().Peek(func(string, int64) {
			if hold.Load() {
				close(reached)
				<-release
			}
		})
	}), r.config())
	sums := must(app.Store[string, int64]("sums"))
	expect := func(want int64, wantErr error) {
		t.Helper()
		if got, _, err := sums.Get(r.ctx, key(0)); got != want || !errors.Is(err, wantErr) {
			t.Errorf("got %d, %v, want %d, %v", got, err, want, wantErr)
		}
	}
	expect(0, engine.ErrStateUnavailable)
	instance := r.startApp(app)
	r.send(1, 1)
	instance.awaitProcessed(1)
	hold.Store(true)
	r.send(1, 1)
	<-reached
	expect(1, nil)
	close(release)
	instance.awaitProcessed(2)
	expect(2, nil)
	instance.stop()
	expect(0, engine.ErrStateUnavailable)
}

func TestEachKindOfStoreIsRead(t *testing.T) {
	r := newRig(t, 2)
	rates := r.newTopic("rates", 2)
	kept := func(name string) materialized.Materialized[int64] {
		return materialized.As(name, serde.Int64()).KeepAfterClose(time.Hour)
	}
	instance := r.serve(r.build(func(b *stream.Builder) {
		s := b.Stream(r.in.Name(), readNumbers)
		grouped := s.GroupByKey()
		grouped.WindowedBy(window.Tumbling(10*time.Second).Grace(time.Hour)).Aggregate(add, kept("tumbling"))
		grouped.WindowedBy(window.Hopping(20*time.Second, 10*time.Second).Grace(time.Hour)).Aggregate(add, kept("hopping").InMemory())
		grouped.WindowedBySession(window.Session(5*time.Second).Grace(time.Hour)).Aggregate(add, add, kept("sessions"))
		s.ToTable(materialized.As("versions", serde.Int64()).Versioned(time.Hour))
		grouped.Aggregate(func(float64, int64) float64 { return math.NaN() }, materialized.As("nans", serde.Float64()))
		b.GlobalTable(rates.Name(), readNumbers, "rates")
	}), r.config())
	at := func(second int64) time.Time { return time.Unix(1000+second, 0).UTC() }
	var records []number
	for _, second := range []int64{1, 3, 12, 35} {
		// Neighbours in key order, and keys that start with one another.
		for _, key := range []string{"a", "b", "b0", "bb", "c", "c0", "d", "e"} {
			records = append(records, number{Key: key, Value: second, Time: at(second)})
		}
	}
	records = append(records, number{Key: "c", Value: 7, Time: at(22)}, number{Key: "a", NoValue: true, Time: at(40)})
	r.check(r.in.Write(r.ctx, records...))
	r.check(rates.Write(r.ctx, number{Key: "x", Value: 9}))
	instance.awaitProcessed(int64(len(records)))
	instance.awaitValue("rates", "x", 9)

	for _, c := range []struct {
		store    string
		from, to time.Time
		want     string
	}{
		{"tumbling", time.Time{}, time.Time{}, "0-10:4 10-20:12 30-40:35"},
		{"tumbling", at(10), at(30), "10-20:12 30-40:35"},
		{"tumbling", at(20), at(29), ""},
		{"hopping", at(15), at(20), "0-20:16 10-30:12 20-40:35"},
		{"sessions", time.Time{}, time.Time{}, "1-3:4 12-12:12 35-35:35"},
		{"sessions", at(3), at(12), "1-3:4 12-12:12"},
		{"sessions", at(4), at(11), ""},
	} {
		var got []string
		for _, w := range must(must(instance.WindowStore[string, int64](c.store)).During(r.ctx, "b", c.from, c.to)) {
			got = append(got, fmt.Sprintf("%d-%d:%d", w.Key.Start.Unix()-1000, w.Key.End.Unix()-1000, w.Value))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s from %v to %v: got %q, want %q", c.store, c.from, c.to, got, c.want)
		}
	}
	var windows []record.Record[window.Key[string], int64]
	for w, err := range must(instance.WindowStore[string, int64]("tumbling")).All(r.ctx) {
		r.check(err)
		windows = append(windows, w)
	}
	if len(windows) != 8*3+1 {
		t.Errorf("All gave %v", windows)
	}

	for path, want := range map[string]string{
		"versions?key=c": `200 {"time":"1970-01-01T00:17:15Z","value":35}`,
		"versions?key=a": `404`,
		"nans?key=b":     `"value":"NaN"`,
		"tumbling?key=b&from=1970-01-01T00:17:10Z": `200 {"windows":[{"start":"1970-01-01T00:17:10Z","end":"1970-01-01T00:17:20Z",` +
			`"time":"1970-01-01T00:17:15Z","value":35}]}`,
		"tumbling?key=b&from=1970-01-01T00:17:10Z&to=1970-01-01T00:16:00Z": `404 {"error":"store \"tumbling\" has nothing for this key in these times, as from is after to"}`,
		"tumbling?key=b&from=yesterday":                                    `400 {"error":"from: \"yesterday\" is not a time`,
		"tumbling?key=b&partition=2":                                       `400 {"error":"store \"tumbling\" has partitions 0 to 1`,
		"tumbling":                                                         `400 {"error":"the query has no key`,
		"tumbeling?key=b":                                                  `400 {"error":"no store \"tumbeling\" is served`,
		"":                                                                 `{"name":"sessions","kind":"session","keyType":"string","valueType":"int64"}`,
	} {
		if status, body := instance.get(path); !strings.Contains(fmt.Sprint(status, " ", body), want) {
			t.Errorf("%s: got %d %s, want %s", path, status, body, want)
		}
	}
}

func TestAStoreIsAskedForAsItWasDeclared(t *testing.T) {
	r := newRig(t, 1)
	app := r.newApp(r.summing(nil), r.config())
	_, err := app.Store[string, float64]("sums")
	r.mentions(err, "[string,int64]", "[string,float64]")
	_, err = app.WindowStore[string, int64]("sums")
	r.mentions(err, "read it with Store")
	_, err = app.QueryHandler(engine.QueryConfig{Stores: []string{"summs"}})
	r.mentions(err, `"summs"`, `"sums"`)

	cfg := r.config()
	cfg.QueryURL = "http://me:secret@127.0.0.1/"
	_, err = engine.New(r.summing(nil), cfg)
	r.mentions(err, "QueryURL")
	if strings.Contains(err.Error(), "secret") {
		t.Errorf("the error shows the password: %v", err)
	}
}

func TestOnlyTheListedStoresAreServed(t *testing.T) {
	r := newRig(t, 1)
	app := r.newApp(r.build(func(b *stream.Builder) {
		b.Table(r.in.Name(), readNumbers, "public")
		b.Table(r.out.Name(), readNumbers, "private")
	}), r.config())
	handler := must(app.QueryHandler(engine.QueryConfig{Stores: []string{"public"}}))
	for request, want := range map[*http.Request]int{
		httptest.NewRequest(http.MethodGet, "/public?key=a", nil):    http.StatusServiceUnavailable,
		httptest.NewRequest(http.MethodGet, "/private?key=a", nil):   http.StatusBadRequest,
		httptest.NewRequest(http.MethodDelete, "/public?key=a", nil): http.StatusMethodNotAllowed,
	} {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, request)
		if response.Code != want {
			t.Errorf("%s %s: got %d, want %d", request.Method, request.URL, response.Code, want)
		}
	}
}
