#!/usr/bin/env bash
# catalog.sh DIR: adds BUNDLE_DIR to the file-based catalog in DIR. Each version replaces the one before it. The Makefile sets the variables.
set -euo pipefail
package=$1/rayguard
mkdir -p "$package"

icon=$(mktemp)
trap 'rm -f "$icon"' EXIT
sed -n 's/^ *- base64data: //p' "$BUNDLE_DIR/manifests/rayguard.clusterserviceversion.yaml" | base64 -d >"$icon"
"$BIN/opm" init rayguard --default-channel "$DEFAULT_CHANNEL" --icon "$icon" --output yaml >"$package/package.yaml"

# Rendered from the folder, so that it works before the bundle is pushed.
rendered=$("$BIN/opm" render "$(cd "$BUNDLE_DIR" && pwd)" --alpha-image-ref-template "$BUNDLE_IMG" --migrate-level bundle-object-to-csv-metadata --output yaml)
echo "$rendered" >"$package/$(sed -n 's/^name: //p' <<<"$rendered").yaml"

for channel in ${CHANNELS//,/ }; do
  printf -- '---\nschema: olm.channel\npackage: rayguard\nname: %s\nentries:\n' "$channel"
  previous=
  # Only with a tilde does sort put a pre-release before its release.
  for name in $(basename -s .yaml "$package"/rayguard.v*.yaml | sed 's/-/~/' | sort -V | sed 's/~/-/'); do
    echo "- {name: $name${previous:+, replaces: $previous}}"
    previous=$name
  done
done >"$package/channels.yaml"

"$BIN/opm" validate "$1"
echo "$1 is a valid catalog."
