package operator

import "github.com/freshet-go/freshet/internal/codec"

// watched gives each call of a serde CallbackTimeout to itself.
func (e *Env) watched(s *codec.Serde) *codec.Serde { return s.Announced(e.enterSerde) }

func (e *Env) bothWatched(s codec.Serdes) codec.Serdes {
	return codec.Serdes{Key: e.watched(s.Key), Value: e.watched(s.Value)}
}

// enterSerde gives no sign of life for a call that a processor makes through a store, or an endless loop of those would never count as stuck.
func (e *Env) enterSerde() {
	if e.calling == nil || !e.ops[e.current].isProcessor {
		e.Turn.Answer()
	}
}
