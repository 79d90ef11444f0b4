package console_test

import (
	"crypto/subtle"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/plugin/console"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
)

func newApp() *engine.App {
	b := stream.NewBuilder()
	b.Stream("clicks", consumed.With(serde.String(), serde.String())).GroupByKey().Count("counts")
	b.Table("users", consumed.With(serde.String(), serde.String()), "addresses")
	topology, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	app, err := engine.New(topology, engine.Config{ApplicationID: "clicks", Brokers: []string{"127.0.0.1:9092"}})
	if err != nil {
		log.Fatal(err)
	}
	return app
}

func requirePassword(password string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, given, _ := r.BasicAuth()
		if given == "" || subtle.ConstantTimeCompare([]byte(given), []byte(password)) != 1 {
			w.Header().Set("WWW-Authenticate", `Basic realm="console"`)
			http.Error(w, "a password is needed", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func ExampleNew() {
	app, mux, password := newApp(), http.NewServeMux(), "from a secret store"

	page, err := console.New(app, console.Config{Queries: engine.QueryConfig{Stores: []string{"counts"}}})
	if err != nil {
		log.Fatal(err)
	}
	mux.Handle("/console/", requirePassword(password, page))

	for _, given := range []string{"a guess", password} {
		request, response := httptest.NewRequest(http.MethodGet, "/console/", nil), httptest.NewRecorder()
		request.SetBasicAuth("", given)
		mux.ServeHTTP(response, request)
		fmt.Println(response.Code)
	}
	// Output:
	// 401
	// 200
}
