#!/usr/bin/env bash
# catalog.sh DIR: writes a file-based catalog for BUNDLE_DIR. The Makefile sets the variables.
set -euo pipefail
package=$1/rayguard
rm -rf "$1"
mkdir -p "$package"

sed -n 's/^ *- base64data: //p' "$BUNDLE_DIR/manifests/rayguard.clusterserviceversion.yaml" | base64 -d >"$package/icon.svg"
"$BIN/opm" init rayguard --default-channel "$DEFAULT_CHANNEL" --icon "$package/icon.svg" --output yaml >"$package/package.yaml"
rm "$package/icon.svg"

# Rendered from the folder, so that it works before the bundle is pushed.
"$BIN/opm" render "$(cd "$BUNDLE_DIR" && pwd)" --alpha-image-ref-template "$BUNDLE_IMG" --migrate-level bundle-object-to-csv-metadata --output yaml >"$package/bundle.yaml"
entries="- name: rayguard.v$VERSION"
if [[ -n $REPLACES ]]; then
  "$BIN/opm" render "$REPLACES" --migrate-level bundle-object-to-csv-metadata --output yaml >"$package/previous.yaml"
  previous=$(sed -n 's/^name: //p' "$package/previous.yaml")
  entries+=$'\n'"  replaces: $previous"$'\n'"- name: $previous"
fi
for channel in ${CHANNELS//,/ }; do
  printf -- '---\nschema: olm.channel\npackage: rayguard\nname: %s\nentries:\n%s\n' "$channel" "$entries"
done >"$package/channels.yaml"

"$BIN/opm" validate "$1"
echo "$1 is a valid catalog."
