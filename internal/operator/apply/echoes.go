package apply

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/operator/cache"
)

const (
	rememberedWrites = 4096
	// answerPatience is for a watch event that is faster than the answer to its write.
	answerPatience = 10 * time.Millisecond
)

// ownWrite is one whose watch event will tell the reconciler nothing new.
type ownWrite struct {
	// done is closed once version is set. That stays empty if the write fails.
	done    chan struct{}
	version string
}

func (a *Applier) noteOwnWrite(obj client.Object, write func() error) error {
	own := &ownWrite{done: make(chan struct{})}
	defer close(own.done)
	a.ownWrites.Add(cache.IDOf(obj), own)
	err := write()
	if err == nil {
		own.version = obj.GetResourceVersion()
	}
	return err
}

// UpdateStatus writes the status of obj, and decodes the answer into it.
func (a *Applier) UpdateStatus(ctx context.Context, obj client.Object) error {
	return a.noteOwnWrite(obj, func() error { return a.view.Client.Status().Update(ctx, obj) })
}

// IsEcho reports whether obj is exactly what this Applier has created, or has written the status of.
// Without it, every new cluster would be reconciled again for its own objects.
func (a *Applier) IsEcho(obj client.Object) bool {
	remembered, found := a.ownWrites.Get(cache.IDOf(obj))
	if !found {
		return false
	}
	own := remembered.(*ownWrite)
	select {
	case <-own.done:
		return own.version == obj.GetResourceVersion()
	case <-time.After(answerPatience):
		return false
	}
}
