# Turns a tag into a release. CONTRIBUTING.md has the steps, and the repository settings that this needs.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/check.yaml

  release:
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
      packages: write
      id-token: write # for signatures without a key
    env:
      IMAGE_REPOSITORY: ${{ vars.REGISTRY }}/${{ github.repository }}
      CHARTS: ${{ vars.REGISTRY }}/${{ github.repository_owner }}/charts
      RELEASE_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v7
      - name: Check that the tag is the version
        run: test "$GITHUB_REF_NAME" = "$(cat VERSION)"
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
          cache: false
      - uses: mamba-org/setup-micromamba@v3
      - uses: sigstore/cosign-installer@v4.1.2
      - uses: docker/setup-buildx-action@v4
      - uses: docker/login-action@v4
        with:
          registry: ${{ vars.REGISTRY }}
          username: ${{ vars.REGISTRY_USER || github.actor }}
          password: ${{ secrets.REGISTRY_PASSWORD || github.token }}

      - name: Build the archives, the chart, the krew manifest and the SBOMs
        run: make dist sbom
      - name: Build and push the image
        id: image
        uses: docker/build-push-action@v7
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          build-args: VERSION=${{ github.ref_name }}
          tags: ${{ env.IMAGE_REPOSITORY }}:${{ github.ref_name }}
          sbom: true
          push: true
      - name: Push the chart
        run: |
          "$(hack/tool.sh helm)" push "dist/holdfast-${GITHUB_REF_NAME#v}.tgz" "oci://$CHARTS"
      - name: Sign the image, the chart and the checksums
        env:
          DIGEST: ${{ steps.image.outputs.digest }}
        run: |
          cosign sign --yes "$IMAGE_REPOSITORY@$DIGEST" "$CHARTS/holdfast:${GITHUB_REF_NAME#v}"
          cosign sign-blob --yes --bundle dist/SHA256SUMS.sigstore.json dist/SHA256SUMS
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
