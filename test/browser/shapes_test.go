//go:build browser

package browser

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/plugin/console"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

var texts = consumed.With(serde.String(), serde.String())

func keep(string, string) bool { return true }
func join(a, b string) string  { return a + b }

// idleConsole returns the console of an application that is never run.
func idleConsole(t *testing.T, build func(*stream.Builder)) http.Handler {
	builder := stream.NewBuilder()
	build(builder)
	topology, err := builder.Build()
	must(t, err)
	app, err := engine.New(topology, engine.Config{ApplicationID: "shop", Brokers: []string{"127.0.0.1:9092"}})
	must(t, err)
	page, err := console.New(app, console.Config{})
	must(t, err)
	return page
}

func chain(b *stream.Builder) { b.Stream("in", texts).Filter(keep).To("out") }

func shop(b *stream.Builder) {
	products, customers := b.GlobalTable("products", texts, "catalogue"), b.Table("customers", texts, "accounts")
	orders := b.Stream("orders", texts).Filter(keep).JoinTable(customers, join).WithValueSerde(serde.String())
	paid := orders.Join(b.Stream("payments", texts).Filter(keep), join, window.Around(time.Minute, time.Hour), "paid").
		JoinGlobal(products, func(_, v string) (string, bool) { return v, true }, join).WithValueSerde(serde.String())
	regions, all := paid.Split(), orders
	for _, region := range []string{"europe", "asia", "america", "africa"} {
		branch := regions.Branch(keep).Filter(keep)
		branch.GroupBy(func(_, v string) string { return v }).Count(region + "-sales").ToStream().To(region)
		all = all.Merge(branch)
	}
	all.To("audit")
}

// faults lists the operators that overlap another or lie under an edge.
const faults = `(() => {
	const nodes = [...document.querySelectorAll(".node")].map((node) => ({ name: node.title, box: node.getBoundingClientRect() }));
	const origin = document.querySelector(".canvas").getBoundingClientRect(), points = [];
	for (const path of document.querySelectorAll(".edge path")) {
		for (let at = 2; at < path.getTotalLength(); at += 8) points.push(path.getPointAtLength(at));
	}
	const covers = ({ left, right, top, bottom }, x, y) => x > left + 1 && x < right - 1 && y > top + 1 && y < bottom - 1;
	const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
	return nodes.filter(({ box }) => !(box.width > 100) || nodes.some((other) => overlap(box, other.box)) ||
		points.some(({ x, y }) => covers(box, origin.x + x, origin.y + y))).map(({ name }) => name);
})()`

func TestNothingCoversAnOperator(t *testing.T) {
	mux := http.NewServeMux()
	b := newTab(t, mux)
	for _, shape := range []struct {
		name                         string
		least, repartitions, lookups int
		build                        func(*stream.Builder)
	}{
		{"chain", 3, 0, 0, chain},
		{"join", 4, 0, 1, func(b *stream.Builder) {
			b.Stream("in", texts).JoinTable(b.Table("rows", texts, "rows"), join).ForEach(func(string, string) {})
		}},
		{"split", 4, 0, 0, func(b *stream.Builder) {
			branches := b.Stream("in", texts).Split()
			branches.Branch(keep).To("some")
			branches.Default().To("others")
		}},
		{"repartition", 4, 1, 0, func(b *stream.Builder) { b.Stream("in", texts).Repartition("again").To("out") }},
		{"shop", 40, 4, 2, shop},
	} {
		mux.Handle("/"+shape.name+"/", idleConsole(t, shape.build))
		b.open("/" + shape.name)
		b.await(".node", "Stream")
		b.photograph(shape.name)
		nodes, repartitions, lookups := b.count(".node"), b.count(".edge.repartition"), b.count(".edge.lookup")
		if nodes < shape.least || b.count(".edge") < nodes-1 || repartitions != shape.repartitions || lookups != shape.lookups {
			t.Errorf("%s has %d operators, %d edges, %d repartitions and %d lookups", shape.name, nodes, b.count(".edge"), repartitions, lookups)
		}
		if covered := b.eval[[]string](faults); len(covered) > 0 {
			t.Errorf("%s: %q are covered", shape.name, covered)
		}
	}
	b.expectQuiet()
}

// This test edits the snapshots on their way, to show restores that are partly done.
func TestRestoresShowAndThePageOutlastsAnOutage(t *testing.T) {
	page := idleConsole(t, shop)
	var down atomic.Bool
	b := newTab(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case down.Load():
			http.Error(w, "bad gateway", http.StatusBadGateway)
		case r.URL.Query().Has("stats"):
			response := httptest.NewRecorder()
			page.ServeHTTP(response, r)
			var snapshot map[string]any
			if err := errors.Join(json.Unmarshal(response.Body.Bytes(), &snapshot), json.Unmarshal(fmt.Appendf(nil, `{
				"State": "restoring", "Warnings": [{"Message": %q}],
				"Tasks": [
					{"Subtopology": 0, "Partition": 1, "Lag": 1234, "Inputs": [{"Topic": "orders", "Lag": 1234, "EventTime": null}]},
					{"Subtopology": 0, "Partition": 2, "Lag": 70, "Standby": true, "Ready": true, "Inputs": [{"Topic": "orders"}]}],
				"Restores": [
					{"Store": "accounts", "Partition": 1, "From": 100, "Next": 150, "End": 300, "Records": 50},
					{"Store": "catalogue", "Partition": 1, "From": 0, "Next": 9, "End": 10, "Records": 9}]}`, markup), &snapshot)); err != nil {
				t.Error(err)
			}
			w.Header().Set("Content-Type", "application/json")
			_ = json.MarshalWrite(w, snapshot) // the browser may have gone
		default:
			page.ServeHTTP(w, r)
		}
	}))
	b.open("/")
	b.await("#tasks tbody", "^0_1 restoring orders 1,234 – 25% 0_2 standby orders 70 – – global restoring products – – 90%$")
	b.await("#warnings li", "^"+markup+"$")

	down.Store(true)
	b.await("#state, #outage, .tile:nth-child(4)", "^unreachable .*status 502.* Lag –$")
	b.photograph("outage")
	down.Store(false)
	b.await("#state, #outage, .tile:nth-child(4)", "^restoring Lag 1.23K$")
	b.expectQuiet("502")
}
