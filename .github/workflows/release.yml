name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  tests:
    uses: ./.github/workflows/tests.yml

  hassfest:
    uses: ./.github/workflows/hassfest.yml

  release:
    needs: [tests, hassfest]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Refuse a tag that is not the manifest's version
        run: |
          version="$(jq --raw-output .version custom_components/agent_ledger/manifest.json)"
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but the manifest says $version."
            exit 1
          fi
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - run: scripts/release
      # gh publishes once the files are uploaded, so HACS never sees a release without its zip.
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
