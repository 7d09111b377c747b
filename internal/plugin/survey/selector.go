package survey

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/internal/protect/reach"
)

type label struct{ key, value string }

// bySelector finds the objects that may select a pod, without looking at all of them.
type bySelector[T any] struct {
	items []T
	// needing holds indexes of items, each under one label that its selector needs, or else under the zero label.
	needing map[label][]int
}

func (b *bySelector[T]) add(item T, needed map[string]string) {
	if b.needing == nil {
		b.needing = map[label][]int{}
	}
	var rarest label
	for key, value := range needed {
		candidate := label{key: key, value: value}
		if rarest.key == "" || len(b.needing[candidate]) < len(b.needing[rarest]) {
			rarest = candidate
		}
	}
	b.needing[rarest] = append(b.needing[rarest], len(b.items))
	b.items = append(b.items, item)
}

// maySelect keeps the order in which they were added.
func (b *bySelector[T]) maySelect(pods ...reach.Pod) (found []T) {
	present := sets.New(label{})
	for _, pod := range pods {
		for key, value := range pod.Labels {
			present.Insert(label{key: key, value: value})
		}
	}
	var indexes []int
	for has := range present {
		indexes = append(indexes, b.needing[has]...)
	}
	slices.Sort(indexes)
	for _, i := range indexes {
		found = append(found, b.items[i])
	}
	return found
}
