name: Hassfest

on:
  push:
    branches: [main]
  pull_request:
  # The rules change with Home Assistant, not with this repository.
  schedule:
    - cron: "17 4 * * 1"
  workflow_call:

permissions:
  contents: read

jobs:
  hassfest:
    runs-on: ubuntu-latest
    steps:
      # Hassfest takes every manifest.json for an integration, the demo's too.
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          sparse-checkout: custom_components
      - uses: home-assistant/actions/hassfest@master
