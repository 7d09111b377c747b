# Publishes and signs a release when a tag such as v0.4.0 is pushed. This workflow has not been run.
# It needs the repository variables MAINTAINER_NAME and MAINTAINER_EMAIL.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
  packages: write
  id-token: write # For signing without a key.
jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      MAINTAINER_NAME: ${{ vars.MAINTAINER_NAME }}
      MAINTAINER_EMAIL: ${{ vars.MAINTAINER_EMAIL }}
    steps:
    - uses: actions/checkout@v4
    - uses: actions/setup-go@v5
      with:
        go-version-file: go.mod
    - uses: mamba-org/setup-micromamba@v2
    - uses: sigstore/cosign-installer@v3
    - uses: docker/login-action@v3
      with:
        registry: ghcr.io
        username: ${{ github.actor }}
        password: ${{ github.token }}
    - name: Name the release
      run: |
        : "${MAINTAINER_NAME:?Set this repository variable}" "${MAINTAINER_EMAIL:?Set this repository variable}"
        echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
        echo "IMAGE_TAG_BASE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
        echo "RELEASE_URL=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME" >>"$GITHUB_ENV"
    - run: make release
    - run: make publish publish-scorecard
    - run: make bundle USE_IMAGE_DIGESTS=true
    - name: Start from the last catalog, so that OLM can upgrade from its versions
      run: |
        if [[ -n $(gh release list --limit 1) ]]; then gh release download --pattern catalog.tar.gz --output - | tar -xz -C dist; fi
      env:
        GH_TOKEN: ${{ github.token }}
    - run: make publish-bundle publish-catalog && tar -czf dist/catalog.tar.gz -C dist catalog
    - name: Sign
      run: |
        digest() { echo "$IMAGE_TAG_BASE$1@$(docker buildx imagetools inspect "$IMAGE_TAG_BASE$1:v$VERSION" --format '{{.Manifest.Digest}}')"; }
        for suffix in "" -scorecard -bundle -catalog; do cosign sign --yes "$(digest "$suffix")"; done
        cosign attest --yes --type spdxjson --predicate "dist/rayguard_${VERSION}_linux_amd64.spdx.json" "$(digest "")"
        cosign sign-blob --yes --bundle dist/checksums.txt.sigstore.json dist/checksums.txt
    - run: find dist -maxdepth 1 -type f -exec gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes {} +
      env:
        GH_TOKEN: ${{ github.token }}
