package serde

import (
	"encoding/json/v2"
)

// JSON writes a T with encoding/json/v2. Map members are sorted, so equal
// values give equal bytes, and names are read without regard to case. A nil
// pointer is written as the JSON text null: for a tombstone, use Nullable.
func JSON[T any]() Serde[T] { return jsonSerde[T]{} }

var (
	jsonWriting = json.Deterministic(true)
	jsonReading = json.MatchCaseInsensitiveNames(true)
)

type jsonSerde[T any] struct{}

func (jsonSerde[T]) Append(_ Context, dst []byte, value T) ([]byte, error) {
	data, err := json.Marshal(&value, jsonWriting)
	return append(dst, data...), err
}

func (jsonSerde[T]) Decode(_ Context, data []byte) (T, error) {
	var value T
	err := json.Unmarshal(data, &value, jsonReading)
	return value, err
}
