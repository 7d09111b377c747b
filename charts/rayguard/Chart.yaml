apiVersion: v2
name: rayguard
description: Makes every KubeRay RayCluster isolated, encrypted and reachable through sign-in, without changing its manifest.
type: application
# make release sets both versions.
version: 0.4.0
appVersion: 0.4.0
kubeVersion: ">=1.30.0-0"
home: https://github.com/rayguard/rayguard
keywords: [ray, kuberay, security]
