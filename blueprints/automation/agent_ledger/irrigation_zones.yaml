blueprint:
  name: "Agent Ledger: irrigation zones"
  description: >-
    Waters zones one after another. After a short outage the remaining zones get their
    full time. After a long one, the open zone is closed and the rest are left dry.
    Nothing can close a valve while Home Assistant is down, so set the valve's own timer
    too, if it has one.
  domain: automation
  source_url: https://github.com/OWNER/agent-ledger/blob/main/blueprints/automation/agent_ledger/irrigation_zones.yaml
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
      description: What starts the watering, such as a time or sunrise.
      selector:
        trigger:
    conditions:
      name: And if
      description: Checked once, before the first zone. For example, that it has not rained.
      default: []
      selector:
        condition:
    zones:
      name: Zones
      description: Watered in this order. A zone may be listed more than once.
      selector:
        object:
          multiple: true
          label_field: valve
          description_field: minutes
          fields:
            valve:
              label: Valve or switch
              required: true
              selector:
                entity:
                  filter:
                    domain: [switch, valve]
            minutes:
              label: Time (0 skips the zone)
              required: true
              selector:
                number: {min: 0, max: 1440, step: any, mode: box, unit_of_measurement: min}
    pump:
      name: Pump or main valve
      description: Switched on after each zone opens, and off before it closes.
      default: ""
      selector:
        entity:
          filter:
            domain: [switch, valve]
    grace:
      name: Skip the remaining zones if later than
      description: How far outages may put the watering back.
      default: {minutes: 15}
      selector:
        duration:

mode: single
variables:
  zones: !input zones
  pump: !input pump
  start: {switch: switch.turn_on, valve: valve.open_valve}
  stop: {switch: switch.turn_off, valve: valve.close_valve}
triggers: !input triggers
conditions: !input conditions
actions:
  - device_id: !input ledger
    domain: agent_ledger
    type: run
    grace: !input grace
    steps:
      - repeat:
          for_each: "{{ zones }}"
          sequence:
            - condition: "{{ repeat.item.minutes | float > 0 }}"
            - action: "{{ start[repeat.item.valve.split('.')[0]] }}"
              target: {entity_id: "{{ repeat.item.valve }}"}
            # A zone that is out of reach has not opened.
            - if: "{{ pump not in ('', none) and has_value(repeat.item.valve) }}"
              then:
                - action: "{{ 'valve.open_valve' if pump is match('valve') else 'switch.turn_on' }}"
                  target: {entity_id: "{{ pump }}"}
            - delay: {minutes: "{{ repeat.item.minutes }}"}
            - if: "{{ pump not in ('', none) }}"
              then:
                - action: "{{ 'valve.close_valve' if pump is match('valve') else 'switch.turn_off' }}"
                  target: {entity_id: "{{ pump }}"}
            - action: "{{ stop[repeat.item.valve.split('.')[0]] }}"
              target: {entity_id: "{{ repeat.item.valve }}"}
