# kubectl rayguard key create makes a key along with its secret. No secret is known for this hash.
# To write a service key by hand, put in your own hash, and an expiry that is at most 90 days away.
# A delivery tool can apply it, since it holds no secret. Leave out revoked and rotation, so that applying it again undoes neither.
# Remove a key from Git before you delete it, or the tool brings it back.
# A personal key from a delivery tool is refused, because it would act as that tool.
apiVersion: rayguard.io/v1alpha1
kind: RayAccessKey
metadata:
  name: acme
spec:
  target: {kind: RayService, name: chat}
  service: true
  access: [App]
  secretHash: sha256:0000000000000000000000000000000000000000000000000000000000000000
  expires: "2027-03-01T00:00:00Z"
  limits: {requestsPerMinute: 600, openRequests: 8}
