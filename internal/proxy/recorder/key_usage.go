package recorder

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/proxy/audit"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
)

const (
	usageResource = "raykeyusages"
	keptDays      = 100
	usageWriters  = 4
)

// KeyUsage adds this replica's counts to each key's RayKeyUsage.
type KeyUsage struct {
	api rest.Interface

	mu      sync.Mutex
	pending map[keyDay]*keyCounts
}

type keyDay struct {
	namespace, name string
	uid             types.UID
	// day is its start.
	day time.Time
}

type keyCounts struct {
	v1alpha1.DayOfUse
	last time.Time
}

// NewKeyUsage returns one with nothing counted.
func NewKeyUsage(api rest.Interface) *KeyUsage {
	return &KeyUsage{api: api, pending: map[keyDay]*keyCounts{}}
}

// Count adds one request. u is nil for a Dedicated proxy.
func (u *KeyUsage) Count(key metav1.Object, use audit.Use, now time.Time) {
	if u == nil || accesskey.IsTemporary(key.GetName()) {
		return
	}
	counts := keyCounts{DayOfUse: v1alpha1.DayOfUse{Requests: 1, BytesReceived: use.Received, BytesSent: use.Sent}, last: now}
	if use.Status >= http.StatusBadRequest {
		counts.Errors = 1
	}
	u.add(keyDay{namespace: key.GetNamespace(), name: key.GetName(), uid: key.GetUID(), day: now.UTC().Truncate(24 * time.Hour)}, counts)
}

func (u *KeyUsage) add(id keyDay, counts keyCounts) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if known := u.pending[id]; known != nil {
		known.Add(counts.DayOfUse)
		if counts.last.After(known.last) {
			known.last = counts.last
		}
	} else if len(u.pending) < limits.CountedKeys {
		u.pending[id] = new(counts)
	}
}

// Flush keeps what it cannot store for the next time.
func (u *KeyUsage) Flush(ctx context.Context) {
	u.mu.Lock()
	pending := u.pending
	u.pending = map[keyDay]*keyCounts{}
	u.mu.Unlock()
	var writers errgroup.Group
	writers.SetLimit(usageWriters)
	for id, counts := range pending {
		writers.Go(func() error {
			isRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
			err := retry.OnError(retry.DefaultRetry, isRace, func() error { return u.store(ctx, id, *counts) })
			if namespaceEnds := apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause); err == nil || namespaceEnds {
				return nil
			}
			u.add(id, *counts)
			return err
		})
	}
	if err := writers.Wait(); err != nil {
		slog.Warn("the counts of keys cannot be stored now", "error", err)
	}
}

func (u *KeyUsage) store(ctx context.Context, id keyDay, counts keyCounts) error {
	request := func(verb string) *rest.Request {
		return u.api.Verb(verb).Namespace(id.namespace).Resource(usageResource).Timeout(limits.RecordTimeout)
	}
	usage := &v1alpha1.RayKeyUsage{}
	write := request(http.MethodPut).Name(id.name)
	if err := request(http.MethodGet).Name(id.name).Do(ctx).Into(usage); apierrors.IsNotFound(err) {
		write = request(http.MethodPost)
	} else if err != nil {
		return err
	}
	if usage.Spec.KeyUID != id.uid { // It is new, or is left from an earlier key of this name.
		usage.Status = v1alpha1.RayKeyUsageStatus{}
	}
	usage.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("RayKeyUsage"))
	usage.Name = id.name
	usage.OwnerReferences = []metav1.OwnerReference{{APIVersion: usage.APIVersion, Kind: "RayAccessKey", Name: id.name, UID: id.uid}}
	usage.Spec.KeyUID = id.uid
	counts.Day = id.day.Format(time.DateOnly)
	counts.addTo(&usage.Status)
	return write.Body(usage).Do(ctx).Error()
}

func (c keyCounts) addTo(status *v1alpha1.RayKeyUsageStatus) {
	if c.last.After(status.LastUsed.Time) {
		status.LastUsed = metav1.NewTime(c.last)
	}
	place, found := slices.BinarySearchFunc(status.Days, c.Day, func(day v1alpha1.DayOfUse, wanted string) int { return strings.Compare(day.Day, wanted) })
	if found {
		status.Days[place].Add(c.DayOfUse)
	} else {
		status.Days = slices.Insert(status.Days, place, c.DayOfUse)
	}
	status.Days = status.Days[max(0, len(status.Days)-keptDays):]
}
