package record

import "slices"

// Header is one Kafka record header. A nil Value is a null one.
type Header struct {
	Key   string
	Value []byte
}

// Headers are a record's headers in order; a key may repeat. Several records
// can share them, so change them through With and Without, which copy.
type Headers []Header

// Last returns the value of the last header named key.
func (h Headers) Last(key string) (value []byte, found bool) {
	for _, header := range slices.Backward(h) {
		if header.Key == key {
			return header.Value, true
		}
	}
	return nil, false
}

// With returns a copy of h with one more header at the end.
func (h Headers) With(key string, value []byte) Headers {
	return append(slices.Clip(h), Header{Key: key, Value: value})
}

// Without returns a copy of h that has no header named key.
func (h Headers) Without(key string) Headers {
	return slices.DeleteFunc(slices.Clone(h), func(header Header) bool { return header.Key == key })
}
