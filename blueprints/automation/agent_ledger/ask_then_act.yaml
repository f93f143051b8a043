blueprint:
  name: "Agent Ledger: ask on the phone, then act"
  description: >-
    Asks for approval, and acts only on a yes. The question outlasts a restart, keeps
    its expiry and can be answered once.
  domain: automation
  source_url: https://github.com/OWNER/agent-ledger/blob/main/blueprints/automation/agent_ledger/ask_then_act.yaml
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
      description: What raises the question.
      selector:
        trigger:
    conditions:
      name: And if
      description: Checked when a trigger fires.
      default: []
      selector:
        condition:
    message:
      name: Question
      description: What the notification says. It may hold templates.
      selector:
        text:
          multiline: true
    phones:
      name: Phones
      description: >-
        Who is asked. The first answer counts. If empty, those in Agent Ledger's options,
        or else the administrators' phones.
      default: []
      selector:
        device:
          multiple: true
          filter:
            integration: mobile_app
    timeout:
      name: Time to answer
      description: No answer counts as a no.
      default: {hours: 1}
      selector:
        duration:
    actions:
      name: If approved
      description: Runs once.
      selector:
        action:
    refused_actions:
      name: If denied or unanswered
      description: >-
        Runs even after a long outage, but not if you cancel the run or turn the
        automation off.
      default: []
      selector:
        action:

mode: single
max_exceeded: silent
variables:
  phones: !input phones
triggers: !input triggers
conditions: !input conditions
actions:
  - device_id: !input ledger
    domain: agent_ledger
    type: run
    steps:
      - action: agent_ledger.ask
        data:
          message: !input message
          timeout: !input timeout
          # A phone's action keeps the name that the app gave, whatever it is renamed to.
          notify: >-
            {{ phones | map('device_attr', 'name') | select
               | map('regex_replace', '^', 'mobile_app_') | map('slugify') | list }}
      - sequence: !input actions
    finally:
      - condition: >-
          {{ steps != []
             and steps[0].reason_code in ['approval_denied', 'approval_expired'] }}
      - sequence: !input refused_actions
