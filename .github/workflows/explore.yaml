# Check plays fixed seeds, so that a change fails only for its own faults. This looks for new ones.
name: Explore

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  explore:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        search: [models, fuzz]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - run: hack/explore.sh ${{ matrix.search }}
      - name: Print the inputs that failed
        if: failure()
        run: git ls-files --others --exclude-standard -z | xargs -0 --no-run-if-empty tail --verbose --lines=+1
