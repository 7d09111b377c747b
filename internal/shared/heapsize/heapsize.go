// Package heapsize estimates the memory that a decoded object takes.
package heapsize

import "reflect"

// Of returns the bytes that value keeps alive, beside its own.
func Of[T any](value T) int { return of(reflect.ValueOf(value)) }

func of(value reflect.Value) int {
	size := 0
	switch value.Kind() {
	case reflect.String:
		size = value.Len()
	case reflect.Pointer:
		if !value.IsNil() {
			size = int(value.Type().Elem().Size()) + of(value.Elem())
		}
	case reflect.Struct:
		for i := range value.NumField() {
			if field := value.Field(i); field.CanInterface() {
				size += of(field)
			}
		}
	case reflect.Slice:
		size = value.Cap() * int(value.Type().Elem().Size())
		for i := 0; i < value.Len() && value.Type().Elem().Kind() != reflect.Uint8; i++ {
			size += of(value.Index(i))
		}
	case reflect.Map:
		const emptyMapSize, entrySize = 300, 80
		if !value.IsNil() {
			size = emptyMapSize + entrySize*value.Len()
		}
		for entries := value.MapRange(); entries.Next(); {
			size += of(entries.Key()) + of(entries.Value())
		}
	}
	return size
}
