blueprint:
  name: "Agent Ledger: any actions, durably"
  description: >-
    Runs your actions so that a restart or a power cut neither loses them nor repeats
    them. Delays keep their deadlines.
  domain: automation
  source_url: https://github.com/OWNER/agent-ledger/blob/main/blueprints/automation/agent_ledger/durable_actions.yaml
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
      description: What starts the actions.
      selector:
        trigger:
    conditions:
      name: And if
      description: Checked when a trigger fires.
      default: []
      selector:
        condition:
    actions:
      name: Then do
      description: Any actions, with delays, waits, loops and scripts.
      selector:
        action:
    final_actions:
      name: Finally
      description: >-
        Runs however the actions end. The variable `outcome` is `completed`, `failed`,
        `cancelled` or `missed`.
      default: []
      selector:
        action:
    mode:
      name: If triggered while still running
      description: This holds across restarts too.
      default: single
      selector:
        select:
          options:
            - {value: single, label: Ignore the trigger}
            - {value: restart, label: Start again}
            - {value: queued, label: Run afterwards}
            - {value: parallel, label: Run alongside}
    grace:
      name: Give up if later than
      description: >-
        How late an action may still be sent after an outage. What was switched on is
        switched off however late. Leave empty for Agent Ledger's own setting.
      default:
      selector:
        duration:

mode: !input mode
triggers: !input triggers
conditions: !input conditions
actions:
  - device_id: !input ledger
    domain: agent_ledger
    type: run
    grace: !input grace
    steps: !input actions
    finally: !input final_actions
