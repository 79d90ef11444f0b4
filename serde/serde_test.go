package serde_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/window"
)

// The bytes that these serdes write are held to Java's in test/conformance.

var minutes = serde.TimeWindowed(serde.String(), window.Tumbling(time.Minute))

func refuses[T any](t *testing.T, s serde.Serde[T], mention string, inputs ...string) {
	t.Helper()
	for _, input := range inputs {
		if value, err := s.Decode(serde.Context{}, []byte(input)); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("%q gave %v, %v; want an error that mentions %q", input, value, err, mention)
		}
	}
}

func TestWrongLengthsAreErrors(t *testing.T) {
	refuses(t, serde.Int16(), "length 2", "", "1", "123")
	refuses(t, serde.Int32(), "length 4", "", "123", "12345678")
	refuses(t, serde.Int64(), "length 8", "", "1234", "123456789")
	refuses(t, serde.Float32(), "length 4", "", "12345678")
	refuses(t, serde.Float64(), "length 8", "", "1234")
	refuses(t, serde.Bool(), "bool", "", "\x02", "\x00\x00")
	refuses(t, serde.UUID(), "length 36", "", "123e4567e89b12d3a456426614174000")
	refuses(t, serde.Void(), "null", "", "x")
	refuses(t, minutes, "length 8", "", "1234567")
	refuses(t, serde.SessionWindowed(serde.String()), "length 16", "123456789012345")
}

func TestAChangelogKeyIsNotReadAsAShiftedKey(t *testing.T) {
	refuses(t, minutes, "changelog", "a\x00\x00\x00\x00\x00\x00\xea\x60\x00\x00\x00\x00", "a\x00\x00\x01\x8b\xcf\xe6\x04\x40\x00\x00\x00\x00")
}

func TestAWindowedKeyCannotBeReadWithoutItsSize(t *testing.T) {
	refuses(t, serde.TimeWindowed(serde.String(), window.Windows{}), "not defined", "a\x00\x00\x00\x00\x00\x00\xea\x60")
}

func TestDecodedBytesAreACopy(t *testing.T) {
	borrowed := []byte("abc")
	value, _ := serde.Bytes().Decode(serde.Context{}, borrowed)
	clear(borrowed)
	if string(value) != "abc" {
		t.Errorf("the value changed with the buffer, to %q", value)
	}
}

func TestJSONIsDeterministic(t *testing.T) {
	for range 20 {
		data, err := serde.JSON[map[string]int]().Append(serde.Context{}, nil, map[string]int{"c": 3, "a": 1, "d": 4, "b": 2})
		if want := `{"a":1,"b":2,"c":3,"d":4}`; err != nil || string(data) != want {
			t.Fatalf("got %s, %v; want %s", data, err, want)
		}
	}
}

func ExampleJSON() {
	type Reading struct{ Celsius float64 }
	reading, err := serde.JSON[Reading]().Decode(serde.Context{}, []byte(`{"celsius":21}`))
	fmt.Println(reading.Celsius, err)
	// Output: 21 <nil>
}

func ExampleOf() {
	days := serde.Of(
		func(dst []byte, day time.Time) ([]byte, error) { return day.AppendFormat(dst, time.DateOnly), nil },
		func(data []byte) (time.Time, error) { return time.Parse(time.DateOnly, string(data)) })
	data, _ := days.Append(serde.Context{}, nil, time.Unix(0, 0).UTC())
	fmt.Println(string(data))
	// Output: 1970-01-01
}

func FuzzWindowedKeys(f *testing.F) {
	f.Add([]byte("a\x00\x00\x00\x00\x00\x00\xea\x60"))
	f.Add([]byte("a\x00\x00\x00\x00\x00\x00\xea\x60\x00\x00\x00\x00\x00\x00\x00\xff"))
	serdes := []serde.Serde[window.Key[string]]{minutes, serde.SessionWindowed(serde.String()), serde.TimeWindowed(serde.String(), window.Monthly(time.UTC))}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, s := range serdes {
			key, err := s.Decode(serde.Context{}, data)
			if err != nil {
				continue
			}
			if again, err := s.Append(serde.Context{}, nil, key); err != nil || !bytes.Equal(again, data) || key.End.Before(key.Start) {
				t.Errorf("%x is read as %v and written as %x, %v", data, key, again, err)
			}
		}
	})
}

func TestOneJSONValueLeavesNothingInTheNext(t *testing.T) {
	type pair struct{ A, B string }
	pairs := serde.JSON[pair]()
	for _, earlier := range []string{`{"A":"x"}`, `{"A":"x","B":`} {
		_, _ = pairs.Decode(serde.Context{}, []byte(earlier))
		if got, err := pairs.Decode(serde.Context{}, []byte(`{"B":"y"}`)); got != (pair{B: "y"}) || err != nil {
			t.Errorf("after %s: got %+v, %v", earlier, got, err)
		}
	}
}
