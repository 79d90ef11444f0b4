package stream_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

// An iterator must be of the key that it was asked for, whatever is asked of the store before it is run.
func TestAnIteratorKeepsItsKey(t *testing.T) {
	var all time.Time
	t.Run("windows", func(t *testing.T) {
		def := processor.NewWindowStore("s", text, text, time.Second, time.Minute)
		withStore(t, def, func(c *textContext) (func() error, func() string) {
			s := def.Open(c)
			return func() error { return errors.Join(s.Put("a", second(1), "A"), s.Put("b", second(1), "B")) },
				func() string {
					a, b := s.Fetch("a", all, all, up), s.Fetch("b", all, all, up)
					return values(a) + values(b)
				}
		}, "A B ")
	})
	t.Run("sessions", func(t *testing.T) {
		def := processor.NewSessionStore("s", text, text, time.Minute)
		withStore(t, def, func(c *textContext) (func() error, func() string) {
			s := def.Open(c)
			of := func(k string) window.Key[string] { return window.Key[string]{Key: k, Start: second(1), End: second(2)} }
			return func() error { return errors.Join(s.Put(of("a"), "A"), s.Put(of("b"), "B")) },
				func() string {
					a := s.During("a", all, all, up)
					_, _, _ = s.Get(of("b"))
					return values(a)
				}
		}, "A ")
	})
	t.Run("versions", func(t *testing.T) {
		def := processor.NewVersionedStore("s", text, text, time.Minute)
		withStore(t, def, func(c *textContext) (func() error, func() string) {
			s := def.Open(c)
			return func() error { return errors.Join(s.Put("a", second(1), "A"), s.Put("b", second(1), "B")) },
				func() string {
					a := s.History("a", all, all, up)
					_, _, _ = s.Get("b")
					return values(a)
				}
		}, "A ")
	})
}

// Carrying each window over to the next must end, and must not depend on what is cached.
func TestALoopDoesNotMeetTheEntriesThatItAdds(t *testing.T) {
	var all time.Time
	for _, how := range []string{"Fetch", "Between"} {
		for _, cacheBytes := range []int64{0, 1 << 20} {
			t.Run(fmt.Sprint(how, cacheBytes), func(t *testing.T) {
				def := processor.NewWindowStore("s", text, text, time.Second, 24*time.Hour)
				r := start(t, config{CacheBytes: cacheBytes}, func(b *stream.Builder) {
					b.Stream("in", asTexts).Process("p", func(c *textContext) (textFunc, error) {
						s := def.Open(c)
						return func(r rec) error {
							if r.Value == "fill" {
								return s.Put("a", second(1), "x")
							}
							windows, met := s.Fetch("a", all, all, up), 0
							if how == "Between" {
								windows = s.Between(all, all, up)
							}
							for w, err := range windows {
								if met++; err != nil || met == 10_000 {
									break
								}
								_ = s.Put("a", w.Key.End, w.Value)
								values(s.Fetch("a", all, all, up)) // a second scan puts what is new in order
							}
							return c.Forward(rec{Key: "met", Value: fmt.Sprint(met)})
						}, nil
					}, def).To("out")
				})
				r.pipe("k=fill", "k=carry")
				r.want("out", "met=1")
			})
		}
	}
}

func TestARecordWhosePutWasRefusedIsSkipped(t *testing.T) {
	def := processor.NewWindowStore("s", text, text, time.Second, time.Minute)
	r := start(t, config{}, func(b *stream.Builder) {
		b.Stream("in", asTexts.WithErrorPolicy(skip)).Process("p", func(c *textContext) (textFunc, error) {
			s := def.Open(c)
			return func(r rec) error {
				if r.Value == "big" {
					_ = s.Put("a", second(1), strings.Repeat("x", 2<<20))
					_ = s.Put("b", second(1), "v")
					_ = s.Put("a", second(1), "short")
				}
				return c.Forward(r)
			}, nil
		}, def).To("out")
	})
	r.pipe("k=big", "k=next")
	r.want("out", "k=next")
}
