#!/usr/bin/env bash
# Generates bundle/ and bundle.Dockerfile in the current folder. The Makefile sets the variables.
set -euo pipefail
openshift_versions=v4.18 # The first that applies admission policies to Routes.
base=$ROOT/config/manifests/bases/rayguard.clusterserviceversion.yaml
csv=bundle/manifests/rayguard.clusterserviceversion.yaml

rm -rf bundle
"$BIN/kustomize" build "$ROOT/config/manifests" |
  sed -e "s|rayguard-image|$IMG|" -e "s|rayguard-scorecard-image|$SCORECARD_IMG|" |
  "$BIN/operator-sdk" generate bundle --quiet --overwrite --package rayguard --version "$VERSION" \
    --channels "$CHANNELS" --default-channel "$DEFAULT_CHANNEL" --use-image-digests="$USE_IMAGE_DIGESTS"

# The SDK needs this Service to find the Deployment, but OLM makes its own.
rm bundle/manifests/rayguard-webhooks_v1_service.yaml

# The SDK stamps the time of the run, and leaves containerImage as it was before pinning.
created=$(grep -m1 'createdAt:' "$base")
image=$(sed -n 's/^ *- image: //p' "$csv" | tail -n 1)
sed -i.bak -e "s|^ *createdAt:.*|$created|" -e "s|^\( *containerImage:\).*|\1 $image|" "$csv"
rm "$csv.bak"
# The community-operators pipeline demands a maintainer, whom the person who releases names.
if [[ -n ${MAINTAINER_NAME:-}${MAINTAINER_EMAIL:-} ]]; then
  : "${MAINTAINER_NAME:?Set it beside MAINTAINER_EMAIL}" "${MAINTAINER_EMAIL:?Set it beside MAINTAINER_NAME}"
  printf "  maintainers:\n  - name: '%s'\n    email: '%s'\n" "${MAINTAINER_NAME//\'/\'\'}" "${MAINTAINER_EMAIL//\'/\'\'}" >>"$csv"
fi
printf '\n  com.redhat.openshift.versions: %s\n' "$openshift_versions" >>bundle/metadata/annotations.yaml
printf '\nLABEL com.redhat.openshift.versions=%s\n' "$openshift_versions" >>bundle.Dockerfile
