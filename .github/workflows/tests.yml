name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  tests:
    # Debian packages Chromium itself; Ubuntu only points to a snap.
    runs-on: ubuntu-latest
    container: python:3.14-trixie
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install the browser and the MQTT broker
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends chromium mosquitto
      - run: scripts/test
