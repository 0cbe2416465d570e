name: test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  # The real binary releases a secret, after a passphrase typed at a terminal.
  release-a-secret:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    defaults:
      run: {shell: bash}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - run: go test -count=1 -v ./cmd/keygrant -run 'TestScripts/release$'
      - name: Store a secret in the system's keychain, and read it back
        if: runner.os != 'Linux' # which has none here; the next job tests three
        run: |
          go build -o bin/ ./cmd/keygrant
          echo made-up-value-for-ci | bin/keygrant set MADE_UP
          bin/keygrant doctor > report || true # a runner has no agent to check
          cat report
          grep 'it answers, and holds 1 secret' report
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container: # .ci/tools installs Debian 12's packages
      image: golang:1.26-bookworm
      options: --init --privileged --shm-size 1g # for user namespaces and mounts; for Chromium
    steps:
      - uses: actions/checkout@v4
      # The container's user does not own the checkout, so git would refuse it to Go and the linter.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: echo 0 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns || true
      - name: Leave out the test that needs Linux 7.1, if the runner's is older
        run: |
          if dpkg --compare-versions "$(uname -r)" lt 7.1; then
            echo 'GOFLAGS=-skip=TestEachWeakerLevelLeavesOpenOnlyWhatItSays' >> "$GITHUB_ENV"
          fi
      - uses: mamba-org/setup-micromamba@v2
      - run: bash .ci/run
  # This includes the integration tests that need no desktop, and so most tests of the promises.
  macos:
    runs-on: macos-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - run: make test
  windows:
    runs-on: windows-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - run: go test ./...
