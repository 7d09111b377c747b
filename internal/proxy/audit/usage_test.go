package audit

import (
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"gotest.tools/v3/assert"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/rayguard/rayguard/internal/proxy/limits"
)

func TestUsageKeepsABoundedNumberOfSeriesAndLosesNoRequest(t *testing.T) {
	clock, registry := clocktesting.NewFakeClock(time.Now()), prometheus.NewRegistry()
	usage := NewUsage(clock, registry)
	gather := func() (series int, requests float64) {
		families, err := registry.Gather()
		assert.NilError(t, err)
		for _, metric := range families[1].GetMetric() {
			requests += metric.GetCounter().GetValue()
		}
		return len(families[1].GetMetric()), requests
	}
	flood := func(namespace string) {
		for i := range 500 {
			usage.Count(Subject{Namespace: namespace, Target: namespace + "/chat", Key: fmt.Sprint(i)}, Use{Status: 200})
		}
	}

	flood("first")
	series, _ := gather()
	assert.Equal(t, series, limits.UsageSubjectsPerNamespace+1, "one namespace leaves room for others")

	for i := range 9 {
		flood(fmt.Sprint("tenant-", i))
	}
	series, requests := gather()
	assert.Equal(t, series, limits.UsageSubjects+1)
	assert.Equal(t, requests, 5000.0)

	clock.Step(limits.UsageIdle)
	usage.Count(Subject{Namespace: "late", Target: "late/chat"}, Use{Status: 200})
	series, _ = gather()
	assert.Equal(t, series, 1)
}
