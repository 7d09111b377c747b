package render

import (
	"testing"

	"gotest.tools/v3/assert"
)

// The kubelet reports a pod's address up to 2 seconds after the start time that it records. Only then can a network plugin admit the pod.
func TestProxyIsReadyOnlyAfterItsAddressIsKnown(t *testing.T) {
	assert.Assert(t, readinessProbe().InitialDelaySeconds > 2)
}
