# Builds the binary, the wheel and the npm packages for each platform, and attaches them to a draft release.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-latest, target: x86_64-unknown-linux-musl, platform: linux-x64 }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl, platform: linux-arm64 }
          - { os: macos-15-intel, target: x86_64-apple-darwin, platform: darwin-x64 }
          - { os: macos-latest, target: aarch64-apple-darwin, platform: darwin-arm64 }
          - { os: windows-latest, target: x86_64-pc-windows-msvc, platform: win32-x64, extension: .exe }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
      PLATFORM: ${{ matrix.platform }}
      BINARY: target/${{ matrix.target }}/release/seatrial${{ matrix.extension }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: rustup target add "$TARGET" && pip install 'maturin>=1.16,<2'
      # A static binary runs with any C library, so its wheel has both tags.
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install -y musl-tools
          maturin build --release --target "$TARGET" --out dist --compatibility manylinux_2_17 musllinux_1_2
      - if: runner.os != 'Linux'
        run: maturin build --release --target "$TARGET" --out dist
      - run: |
          "$BINARY" check -- python examples/orders/server.py
          node packaging/npm/pack.mjs "$BINARY" dist "$PLATFORM"
          tar -czf "dist/seatrial-$TARGET.tar.gz" LICENSE-APACHE LICENSE-MIT -C "$(dirname "$BINARY")" "$(basename "$BINARY")"
      # Every job packs the same launcher.
      - if: matrix.platform != 'linux-x64'
        run: rm dist/seatrial-[0-9]*.tgz
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist

  release:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- seatrial-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes seatrial-* SHA256SUMS
