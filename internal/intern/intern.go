// Package intern lets cached objects share their equal strings and label maps.
// A cluster's dozen objects repeat the same few, and each map takes 300 bytes or more.
package intern

import (
	"hash/maphash"
	"maps"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
)

// These bound what a Table keeps alive after its objects are gone.
const (
	slots     = 1 << 14
	maxSize   = 512
	entrySize = 32
)

// Table remembers the latest value for each slot, so a collision only costs some sharing.
type Table struct {
	mu      sync.Mutex
	seed    maphash.Seed
	strings [slots]string
	maps    [slots]map[string]string
}

// NewTable returns an empty Table, which is safe for concurrent use.
func NewTable() *Table { return &Table{seed: maphash.MakeSeed()} }

// Share leaves obj equal to what it was. No one else may hold obj yet, and no one may change its maps afterwards.
func (t *Table) Share(obj runtime.Object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.walk(reflect.ValueOf(obj).Elem())
}

func (t *Table) walk(value reflect.Value) {
	if !value.CanSet() {
		return // Unexported, or behind a nil pointer.
	}
	switch value.Kind() {
	case reflect.String:
		value.SetString(t.sharedString(value.String()))
	case reflect.Map:
		if labels, ok := reflect.TypeAssert[map[string]string](value); ok && len(labels) > 0 {
			value.Set(reflect.ValueOf(t.sharedMap(labels)))
		}
	case reflect.Pointer:
		t.walk(value.Elem())
	case reflect.Struct:
		for i := range value.NumField() {
			t.walk(value.Field(i))
		}
	case reflect.Slice:
		if value.Type().Elem().Kind() != reflect.Uint8 {
			for i := range value.Len() {
				t.walk(value.Index(i))
			}
		}
	}
}

func (t *Table) sharedString(s string) string {
	if s == "" || len(s) > maxSize {
		return s
	}
	slot := &t.strings[maphash.String(t.seed, s)%slots]
	if *slot != s {
		*slot = s
	}
	return *slot
}

func (t *Table) sharedMap(labels map[string]string) map[string]string {
	var hash uint64
	size := 0
	for key, value := range labels {
		hash += maphash.Comparable(t.seed, [2]string{key, value})
		size += entrySize + len(key) + len(value)
	}
	if size > maxSize {
		return labels
	}
	slot := &t.maps[hash%slots]
	if !maps.Equal(*slot, labels) {
		*slot = make(map[string]string, len(labels))
		for key, value := range labels {
			(*slot)[t.sharedString(key)] = t.sharedString(value)
		}
	}
	return *slot
}
