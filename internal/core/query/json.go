package query

import (
	"encoding"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/freshet-go/freshet/internal/timing"
)

// Description tells a client what a store holds.
type Description struct {
	Name string `json:"name"`
	// Kind is "key-value", "window" or "session".
	Kind      string `json:"kind"`
	KeyType   string `json:"keyType"`
	ValueType string `json:"valueType"`
}

// Describe returns the store's description.
func (s *Store) Describe() Description {
	d := Description{Name: s.Name, Kind: "key-value", KeyType: s.Key.Go.String(), ValueType: s.Value.Go.String()}
	if windows := s.Windows; windows != nil {
		d.Kind = "window"
		if windows.Kind == timing.Session {
			d.Kind = "session"
		}
	}
	return d
}

// ParseKey reads a key as it is typed in a URL: text and bytes as they are, a
// TextUnmarshaler in its own form, and anything else as JSON. It returns a slot.
func (s *Store) ParseKey(text string) (any, error) {
	key, t := reflect.New(s.Key.Go), s.Key.Go
	var err error
	switch own, hasText := key.Interface().(encoding.TextUnmarshaler); {
	case hasText:
		err = own.UnmarshalText([]byte(text))
	case t.Kind() == reflect.String:
		key.Elem().SetString(text)
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		key.Elem().SetBytes([]byte(text))
	default:
		err = json.Unmarshal([]byte(text), key.Interface(), json.MatchCaseInsensitiveNames(true), json.RejectUnknownMembers(true))
		if err == nil && t.Kind() == reflect.Pointer && key.Elem().IsNil() {
			err = errors.New("a key cannot be null")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the keys of store %q are of type %v: %w", s.Name, t, err)
	}
	return key.Interface(), nil
}

type shownEntry struct {
	Start   *time.Time `json:"start,omitzero"`
	End     *time.Time `json:"end,omitzero"`
	Time    time.Time  `json:"time"`
	Value   any        `json:"value"`
	Open    bool       `json:"open,omitzero"`
	StaleMs int64      `json:"staleMs,omitzero"`
}

type shownWindows struct {
	Windows []shownEntry `json:"windows"`
	StaleMs int64        `json:"staleMs,omitzero"`
}

// Show returns what Of found in the shape that a client gets. Windows that end after closedThrough, if that is known, are marked as open.
func (s *Store) Show(entries []Entry, closedThrough *int64, stale time.Duration) any {
	shown := make([]shownEntry, len(entries))
	for i, e := range entries {
		shown[i] = shownEntry{Time: timing.Time(e.Time), Value: reflect.ValueOf(e.Value).Elem().Interface()}
		if s.Windows != nil {
			shown[i].Start, shown[i].End = new(timing.Time(e.Start)), new(timing.Time(min(e.End, timing.Latest)))
			shown[i].Open = closedThrough != nil && e.End > *closedThrough
		}
	}
	if s.Windows == nil {
		shown[0].StaleMs = stale.Milliseconds()
		return shown[0]
	}
	return shownWindows{shown, stale.Milliseconds()}
}

// Marshal is lenient, as a store's values need not have been made for JSON.
func Marshal(value any) ([]byte, error) {
	return json.Marshal(value, jsonv1.DefaultOptionsV1(), json.WithMarshalers(json.JoinMarshalers(
		json.MarshalToFunc(nonFinite[float64]), json.MarshalToFunc(nonFinite[float32]))))
}

func nonFinite[F float32 | float64](to *jsontext.Encoder, f F) error {
	if !math.IsNaN(float64(f)) && !math.IsInf(float64(f), 0) {
		return errors.ErrUnsupported
	}
	return to.WriteToken(jsontext.String(fmt.Sprint(f)))
}
