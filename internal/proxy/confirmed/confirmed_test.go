package confirmed

import (
	"context"
	"errors"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/limits"
)

func TestHowLongAnObjectCountsAfterItHasGone(t *testing.T) {
	const every = 10 * time.Second
	gone, down := apierrors.NewNotFound(schema.GroupResource{}, "key"), errors.New("no answer")
	for name, c := range map[string]struct {
		answer       error
		watchSeesIt  bool
		grace, after time.Duration
		want         string
	}{
		"the watch shows it at once":      {answer: gone, watchSeesIt: true, want: "gone"},
		"a silent watch, at first":        {answer: gone, after: every - 1, want: "counts"},
		"a silent watch, later":           {answer: gone, after: every, want: "gone"},
		"a short outage":                  {answer: down, after: every, want: "counts"},
		"a long outage":                   {answer: down, after: auth.AnswerTTL, want: "unknown"},
		"a long outage, within grace":     {answer: down, after: auth.AnswerTTL, grace: time.Minute, want: "counts"},
		"the watch shows it in an outage": {answer: down, watchSeesIt: true, want: "gone"},
	} {
		t.Run(name, func(t *testing.T) {
			key, watched := &metav1.ObjectMeta{Name: "key", ResourceVersion: "1"}, cache.NewStore(cache.MetaNamespaceKeyFunc)
			assert.NilError(t, watched.Add(key))
			var answer error
			clock := clocktesting.NewFakeClock(time.Now())
			read := func(context.Context, cache.ObjectName) (*metav1.ObjectMeta, error) { return key, answer }
			reader := New(Config[*metav1.ObjectMeta]{Read: read, Watched: watched, Every: every, OutageGrace: c.grace, Clock: clock, Bytes: 1 << 20})
			state := func() string {
				switch found, err := reader.Get(t.Context(), cache.MetaObjectToName(key)); {
				case err != nil:
					return "unknown"
				case found == nil:
					return "gone"
				default:
					return "counts"
				}
			}
			assert.Equal(t, state(), "counts")
			answer = c.answer
			if c.watchSeesIt {
				assert.NilError(t, watched.Delete(key))
			}
			clock.Step(c.after)
			assert.Equal(t, state(), c.want)
			clock.Step(limits.WatchLag)
			assert.Equal(t, reader.IsStalled(), c.want == "gone" && !c.watchSeesIt)
		})
	}
}
