package metrics

import (
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"gotest.tools/v3/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	_ "github.com/rayguard/rayguard/tests/seeded"
)

func TestCountsFollowEveryChange(t *testing.T) {
	keys := []types.NamespacedName{{Name: "a"}, {Name: "b"}, {Namespace: "team", Name: "a"}, {Namespace: "team", Name: "b"}}
	rapid.Check(t, func(t *rapid.T) {
		registry := prometheus.NewPedanticRegistry()
		m, err := New(registry)
		assert.NilError(t, err)
		reasons := map[types.NamespacedName]string{}
		for range rapid.IntRange(1, 20).Draw(t, "changes") {
			key := rapid.SampledFrom(keys).Draw(t, "key")
			if rapid.Bool().Draw(t, "forget") {
				m.Forget(key)
				delete(reasons, key)
				continue
			}
			reasons[key] = rapid.SampledFrom([]string{"Pending", "WriteFailed"}).Draw(t, "reason")
			m.Set(key, []metav1.Condition{{Type: "Ready", Status: metav1.ConditionFalse, Reason: reasons[key]}}, time.Time{})
		}

		want, got := map[string]float64{}, map[string]float64{}
		for key, reason := range reasons {
			name := "rayguard_clusters"
			if key.Namespace == "" {
				name = "rayguard_policies"
			}
			want[fmt.Sprintf("%s Ready %s False", name, reason)]++
		}
		families, err := registry.Gather()
		assert.NilError(t, err)
		for _, family := range families {
			for _, metric := range family.GetMetric() {
				series := family.GetName()
				for _, label := range metric.GetLabel() {
					series += " " + label.GetValue()
				}
				if gauge := metric.GetGauge(); gauge != nil {
					got[series] = gauge.GetValue()
				}
			}
		}
		assert.DeepEqual(t, got, want)
	})
}
