# A Shared proxy makes one of these for each sign-in. One that you create signs no one in.
apiVersion: rayguard.io/v1alpha1
kind: RayGuardSession
metadata:
  name: example
spec:
  user: someone@example.com
  expires: "2026-01-01T08:00:00Z"
  sealed: written-by-the-proxy
