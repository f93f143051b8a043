run:
  fields:
    script:
      selector:
        entity:
          domain: script
    steps:
      selector:
        action:
    variables:
      selector:
        object:
    name:
      selector:
        text:
    run_id:
      example: lawn-2027-05-01
      selector:
        text:
    key:
      selector:
        text:
    mode:
      selector:
        select:
          options:
            - single
            - restart
            - queued
            - parallel
          translation_key: mode
    finally:
      selector:
        action:
    start_at:
      selector:
        datetime:
    grace:
      selector:
        duration:
          enable_day: true
    wait:
      default: false
      selector:
        boolean:

get_run:
  fields:
    run_id:
      required: true
      example: lawn-2027-05-01
      selector:
        text:
    offset:
      selector:
        number:
          min: 0
          max: 2147483648
          mode: box
    limit:
      default: 500
      selector:
        number:
          min: 1
          max: 1000
          mode: box

list_runs:
  fields:
    status:
      selector:
        select:
          options:
            - running
            - waiting
            - awaiting_approval
            - needs_review
            - completed
            - failed
            - cancelled
            - missed
          translation_key: status
          multiple: true
    key:
      selector:
        text:
    entity_id:
      selector:
        entity:
    since:
      selector:
        datetime:
    limit:
      default: 50
      selector:
        number:
          min: 1
          max: 500
          mode: box
    cursor:
      selector:
        number:
          min: 0
          max: 2147483648
          mode: box

cancel:
  fields:
    run_id:
      example: lawn-2027-05-01
      selector:
        text:
    key:
      example: script.water_lawn
      selector:
        text:
    clean_up:
      default: true
      selector:
        boolean:

reschedule:
  fields:
    run_id:
      example: lawn-2027-05-01
      selector:
        text:
    key:
      example: script.water_lawn
      selector:
        text:
    by:
      selector:
        duration:
          enable_day: true
          allow_negative: true
    at:
      selector:
        datetime:

resolve:
  fields:
    run_id:
      required: true
      example: lawn-2027-05-01
      selector:
        text:
    outcome:
      required: true
      selector:
        select:
          options:
            - done
            - retry
            - skip
          translation_key: outcome
    step_id:
      selector:
        text:

approve:
  fields:
    approval_id:
      required: true
      selector:
        text:

deny:
  fields:
    approval_id:
      required: true
      selector:
        text:

ask:
  fields:
    message:
      required: true
      example: Open the garage for the courier?
      selector:
        text:
          multiline: true
    timeout:
      selector:
        duration:
    notify:
      example: notify.mobile_app_phone
      selector:
        text:
          multiple: true

step:
  fields:
    action:
      required: true
      example: valve.open_valve
      selector:
        text:
    target:
      selector:
        target:
    data:
      selector:
        object:
    expect:
      selector:
        condition:
    if_uncertain:
      selector:
        select:
          options:
            - retry
            - skip
            - ask
          translation_key: if_uncertain
    if_late:
      selector:
        select:
          options:
            - run
            - skip
            - ask
          translation_key: if_late
    retries:
      selector:
        number:
          min: 0
          max: 100
          mode: box
    timeout:
      selector:
        duration:

remember:
  fields:
    text:
      required: true
      selector:
        text:
          multiline: true
    key:
      selector:
        text:
    scope:
      selector:
        select:
          options:
          - personal
          - household
          translation_key: scope
    expires:
      selector:
        datetime:
    speaker:
      selector:
        text:
    thread:
      selector:
        text:
    at:
      selector:
        datetime:

recall:
  fields:
    query:
      required: true
      selector:
        text:
    limit:
      selector:
        number:
          min: 1
          max: 100
          mode: box
    scope:
      selector:
        select:
          options:
          - personal
          - household
          translation_key: scope

forget:
  fields:
    memory_id:
      selector:
        text:
    key:
      selector:
        text:
    thread:
      selector:
        text:
    scope:
      selector:
        select:
          options:
          - personal
          - household
          translation_key: scope

add_document:
  fields:
    path:
      required: true
      selector:
        text:
    scope:
      selector:
        select:
          options:
          - personal
          - household
          translation_key: scope

check_memory:

open_run:
  fields:
    run_id:
      required: true
      selector:
        text:
    name:
      selector:
        text:

close_run:
  fields:
    run_id:
      required: true
      selector:
        text:
    result:
      selector:
        object:
    error:
      selector:
        text:

begin_step:
  fields:
    run_id:
      required: true
      selector:
        text:
    step_id:
      required: true
      selector:
        text:
    expect:
      selector:
        condition:

finish_step:
  fields:
    run_id:
      required: true
      selector:
        text:
    step_id:
      required: true
      selector:
        text:
    result:
      selector:
        object:
    error:
      selector:
        text:
    attempt:
      selector:
        number:
          min: 1
          mode: box

save_checkpoint:
  fields:
    run_id:
      required: true
      selector:
        text:
    state:
      required: true
      selector:
        object:
    files:
      selector:
        text:
          multiple: true

load_checkpoint:
  fields:
    run_id:
      required: true
      selector:
        text:
