//go:build e2e

package e2e

import (
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
)

func (s stage) usePlugin(*rayv1.RayCluster, *corev1.Pod) {}
