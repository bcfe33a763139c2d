name: Tests
on: [push, pull_request]
permissions:
  contents: read
jobs:
  linux:
    runs-on: ubuntu-latest
    container: rust:bookworm
    steps:
      - uses: actions/checkout@v4
      - run: rustup component add clippy rustfmt
      - run: bash .ci/run
      - run: CARGO_TARGET_DIR="$HOME/.cache/resident/target" scripts/test --all
  others:
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: cargo test --locked --features cli --lib --bins
      - run: cargo test --locked --features cli --doc
      - run: scripts/test-gpu --features cli
      - name: The tests that need no tool of Linux
        run: >-
          cargo test --locked --features cli --test resident --
          dependencies:: http:: ids:: inspector:: manifests:: packs:: reloads::saves requests:: scopes:: sources::
          --skip nginx:: --skip corpus::
