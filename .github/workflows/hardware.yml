# Runs the tests and the accuracy benchmark on hardware that the project has not met, and keeps what they saw.
name: hardware

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  measure:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, windows-2022, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95.0 --profile minimal && rustup default 1.95.0
      - run: cargo test --locked
      - name: Capture the machine
        if: ${{ !cancelled() }}
        run: |
          mkdir results
          cargo run --locked -- capture results/capture.tar.gz --duration 5s | tee results/report.txt
          cargo run --locked -- samples record results/samples.json.gz
      # docs/work.md predicts how work compares with these two on each processor.
      - name: Time gzip and bzip2 beside the work basis, on every CPU at once
        if: ${{ !cancelled() }}
        run: |
          cpus=$(cargo run --locked --quiet -- --format json | jq '.cpus | length')
          for _ in $(seq 40); do git ls-files -z src docs | xargs -0 cat; done > text
          wc -c text | tee results/programs.txt
          for round in 1 2 3 4 5; do
            cargo run --locked --quiet -- --work --format json --output "results/work-$round.json"
            for program in gzip bzip2; do
              TIMEFORMAT="round $round, $program -1 on $cpus CPUs: %R s"
              time { for _ in $(seq "$cpus"); do "$program" -1 < text > /dev/null & done; wait; }
            done
          done 2>&1 | tee -a results/programs.txt
      - name: The clock must be within 5% of the reference
        if: ${{ !cancelled() }}
        run: cargo bench --locked --profile dev --bench accuracy -- --short | tee results/short.md
      - name: The full targets, which a shared runner may miss
        if: ${{ !cancelled() }}
        continue-on-error: true
        run: cargo bench --locked --profile dev --bench accuracy -- --runs 25 | tee results/accuracy.md
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: ${{ matrix.runner }}
          path: results
