// Package flat tells which types are whole in their own memory.
package flat

import (
	"reflect"
	"time"
)

// Is reports whether assigning a t copies all that can change in it.
func Is(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface, reflect.Chan, reflect.Func, reflect.UnsafePointer:
		return false
	case reflect.Array:
		return Is(t.Elem())
	case reflect.Struct:
		if t == reflect.TypeFor[time.Time]() {
			return true
		}
		for field := range t.Fields() {
			if !Is(field.Type) {
				return false
			}
		}
		return true
	default:
		return true
	}
}
