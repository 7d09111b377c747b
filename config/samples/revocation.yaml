# kubectl rayguard revoke makes one of these, under a name that it derives from the user's. One with another name ends nothing.
apiVersion: rayguard.io/v1alpha1
kind: RayAccessRevocation
metadata:
  name: example
spec:
  user: someone@example.com
