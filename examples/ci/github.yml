# For .github/workflows/. Replace OWNER with where you get seatrial from, and pin it to a commit.
name: MCP
on: [push, pull_request]
permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v5
      - run: pip install -r requirements.txt
      - uses: OWNER/seatrial@main
        with:
          args: check --report sarif=seatrial.sarif
      - if: ${{ !cancelled() && hashFiles('seatrial.sarif') }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: seatrial.sarif

  shards:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v5
      - run: pip install -r requirements.txt
      - uses: OWNER/seatrial@main
        with:
          args: test --shard ${{ matrix.shard }}/3 --report json=shard-${{ matrix.shard }}.json
          reports: "false"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: shard-${{ matrix.shard }}.json

  merged:
    needs: shards
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          merge-multiple: true
      - uses: OWNER/seatrial@main
        with:
          args: merge shard-1.json shard-2.json shard-3.json --min-coverage 80 --report html=report.html
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: report.html
