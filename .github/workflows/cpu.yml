name: CPU

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: Lint, and test in clad-sim
    runs-on: ubuntu-latest
    # Debian packages Clang 22. The bare image also proves that make installs
    # all that it needs.
    container: debian:bookworm
    timeout-minutes: 60
    steps:
      - name: Install git and make
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends ca-certificates git make
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
      - run: make lint
      - run: make test
