blueprint:
  name: "Agent Ledger: once a day, never twice"
  description: >-
    Runs your actions at the first trigger of each day, and at no later one, through
    restarts, clock changes and edits. A run that fails or is cancelled still counts.
  domain: automation
  source_url: https://github.com/OWNER/agent-ledger/blob/main/blueprints/automation/agent_ledger/once_a_day.yaml
  homeassistant:
    min_version: 2026.10.0
  input:
    ledger:
      name: Agent Ledger
      description: The Agent Ledger device. There is only one.
      selector:
        device:
          filter:
            integration: agent_ledger
    triggers:
      name: When
      description: The first of these each day starts the actions.
      selector:
        trigger:
    conditions:
      name: And if
      description: A trigger that fails these does not use up the day.
      default: []
      selector:
        condition:
    actions:
      name: Then do
      description: Any actions, with delays, waits, loops and scripts.
      selector:
        action:
    day_starts:
      name: A new day starts at
      description: >-
        Local time. For something done late in the evening, choose an early hour, so that
        23:55 and 00:05 are the same day.
      default: "00:00:00"
      selector:
        time:

mode: queued
max_exceeded: silent
variables:
  day_starts: !input day_starts
  # The automation's own ID outlasts a renaming.
  daily_key: "daily {{ this.attributes.id | default(this.entity_id) }}"
  daily_id: >-
    {{ daily_key }}
    {{ now().date() - timedelta(days=1 if now().time() < today_at(day_starts).time() else 0) }}
triggers: !input triggers
conditions: !input conditions
actions:
  # The run ID alone rules out a second run, but after an edit it would do so with an error.
  - action: agent_ledger.list_runs
    data:
      key: "{{ daily_key }}"
      limit: 2
    response_variable: latest
  - condition: "{{ daily_id not in latest.runs | map(attribute='run_id') }}"
  - device_id: !input ledger
    domain: agent_ledger
    type: run
    run_id: "{{ daily_id }}"
    key: "{{ daily_key }}"
    # Yesterday's run may still be going.
    mode: parallel
    steps: !input actions
