blueprint:
  name: "Agent Ledger: still open or unlocked"
  description: >-
    Acts once when a door, window, cover, valve or lock has stayed open for a time. The
    count goes on through restarts and drop-outs of the sensor. If it is already open
    when you save this, or opened during an outage, the count starts when that is seen.
  domain: automation
  source_url: https://github.com/OWNER/agent-ledger/blob/main/blueprints/automation/agent_ledger/still_open.yaml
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
    entity:
      name: What to watch
      description: It counts as open unless it is off, closed or locked.
      selector:
        entity:
          filter:
            domain: [binary_sensor, cover, lock, valve]
    duration:
      name: Open for
      description: Time during which Home Assistant is down counts.
      default: {minutes: 10}
      selector:
        duration:
    actions:
      name: Then do
      description: >-
        Runs once for each opening, however long an outage has held it up, provided that
        it is still open. The variable `entity` holds the entity's ID.
      selector:
        action:
    closed_actions:
      name: When it closes after that
      description: For example, clear the notification.
      default: []
      selector:
        action:

mode: queued
max_exceeded: silent
variables:
  entity: !input entity
  shut: ["off", closed, locked]
triggers:
  - trigger: state
    entity_id: !input entity
    not_to: ["off", closed, locked, unavailable, unknown]
  - trigger: homeassistant
    event: start
  - trigger: event
    event_type: automation_reloaded
conditions:
  - "{{ has_value(entity) and states(entity) not in shut }}"
actions:
  - device_id: !input ledger
    domain: agent_ledger
    type: run
    key: "{{ this.entity_id }} {{ entity }}"
    # Only a new opening starts the count again.
    mode: >-
      {{ 'restart' if trigger.from_state | default(none)
         and trigger.from_state.state in shut else 'single' }}
    # The state is read again before acting, so the warning is never out of date.
    grace: {days: 365}
    steps:
      - wait_template: "{{ states(entity) in shut }}"
        timeout: !input duration
      - condition: "{{ not wait.completed }}"
      - wait_template: "{{ has_value(entity) }}"
      - condition: "{{ states(entity) not in shut }}"
      - sequence: !input actions
      # The run stays open, so that a restart does not warn of this opening again.
      - wait_template: "{{ states(entity) in shut }}"
      - sequence: !input closed_actions
