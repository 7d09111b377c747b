// Package syncmap gives sync.Map types.
package syncmap

import "sync"

// Map is safe for concurrent use. Its zero value is empty.
type Map[K comparable, V any] struct{ entries sync.Map }

// Load returns the zero V for a key that is absent.
func (m *Map[K, V]) Load(key K) V {
	stored, _ := m.entries.Load(key)
	value, _ := stored.(V)
	return value
}

// LoadOrStore returns the value that key has afterwards.
func (m *Map[K, V]) LoadOrStore(key K, value V) V {
	stored, _ := m.entries.LoadOrStore(key, value)
	return stored.(V)
}

// Store sets the value of key.
func (m *Map[K, V]) Store(key K, value V) { m.entries.Store(key, value) }

// Delete removes key.
func (m *Map[K, V]) Delete(key K) { m.entries.Delete(key) }

// CompareAndDelete removes key unless its value has changed. V must be comparable.
func (m *Map[K, V]) CompareAndDelete(key K, old V) { m.entries.CompareAndDelete(key, old) }
