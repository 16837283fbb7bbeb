name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: actions/cache@v5
        with:
          path: .cache/kafka-*/
          key: kafka-${{ hashFiles('tests/support/kafka.py') }}
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  clickhouse-server:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        # The oldest version that Goldtrace accepts, and that of the embedded engine.
        clickhouse: ["25.8", "26.11"]
    services:
      clickhouse:
        image: clickhouse/clickhouse-server:${{ matrix.clickhouse }}
        env:
          CLICKHOUSE_USER: goldtrace
          CLICKHOUSE_PASSWORD: run-${{ github.run_id }}
        ports:
          - 8123:8123
        options: >-
          --health-cmd "wget --quiet --spider http://127.0.0.1:8123/ping"
          --health-interval 2s
          --health-retries 60
    env:
      GOLDTRACE_TEST_CLICKHOUSE_URL: http://goldtrace:run-${{ github.run_id }}@127.0.0.1:8123
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: actions/cache@v5
        with:
          path: .cache/kafka-*/
          key: kafka-${{ hashFiles('tests/support/kafka.py') }}
      - run: make .venv/installed
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .venv/bin/pytest tests/operations

  compose:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    defaults:
      run:
        working-directory: deploy
    steps:
      - uses: actions/checkout@v5
      - name: Follow the first steps in docs/deployment.md
        run: |
          {
            echo "CLICKHOUSE_PASSWORD=$(openssl rand -hex 24)"
            echo "GOLDTRACE_REDACT_KEY=$(openssl rand -hex 24)"
          } > .env
          docker compose run --rm goldtrace keys create --scope ingest --scope read --scope write >/dev/null
          docker compose up --wait
          curl --fail http://127.0.0.1:4318/readyz
      - if: failure()
        run: docker compose logs
