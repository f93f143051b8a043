blueprint:
  name: "Agent Ledger: on for a while"
  description: >-
    Turns things on, and off again after a time, even if Home Assistant restarts in
    between.
  domain: automation
  source_url: https://github.com/OWNER/agent-ledger/blob/main/blueprints/automation/agent_ledger/on_for_a_while.yaml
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
      description: What turns them on.
      selector:
        trigger:
    conditions:
      name: And if
      description: Checked when a trigger fires.
      default: []
      selector:
        condition:
    entities:
      name: What to turn on
      description: All are off at the end, including any that were already on.
      selector:
        entity:
          multiple: true
          filter:
            domain: [fan, humidifier, input_boolean, light, siren, switch, valve]
    duration:
      name: For how long
      description: Time during which Home Assistant is down counts.
      default: {minutes: 10}
      selector:
        duration:
    mode:
      name: If triggered while on
      description: Counting again suits a motion light; keeping the end suits a heater.
      default: restart
      selector:
        select:
          options:
            - {value: restart, label: Count the time again}
            - {value: single, label: Keep the first end}

mode: !input mode
max_exceeded: silent
variables:
  chosen: !input entities
  entities: "{{ [chosen] if chosen is string else chosen }}"
  # Valves have no turn_on.
  valves: "{{ entities | select('match', 'valve[.]') | list }}"
  others: "{{ entities | reject('in', valves) | list }}"
triggers: !input triggers
conditions: !input conditions
actions:
  - device_id: !input ledger
    domain: agent_ledger
    type: run
    # Valves open first and close last, so a pump does not run against them.
    steps:
      - if: "{{ valves != [] }}"
        then:
          - action: valve.open_valve
            target: {entity_id: "{{ valves }}"}
      - if: "{{ others != [] }}"
        then:
          - action: homeassistant.turn_on
            target: {entity_id: "{{ others }}"}
      - delay: !input duration
      - if: "{{ others != [] }}"
        then:
          - action: homeassistant.turn_off
            target: {entity_id: "{{ others }}"}
      - if: "{{ valves != [] }}"
        then:
          - action: valve.close_valve
            target: {entity_id: "{{ valves }}"}
