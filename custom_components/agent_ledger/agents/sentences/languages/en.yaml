# Sentences are in hassil's template syntax. These lists come from the home:
# {switchable}, {openable} and {lockable} (names and aliases), {area} and {floor}.
#
# Every use of a list of names makes Assist's triggers longer, so keep those few.

sentences:
  switch:
    - "[<please>] <command> (<later> [[and] <span>]|<span> [[starting] <later>]) [please]"
    - "[<please>] <later> <command> [<span>] [please]"
  pending:
    - "(what's|whats|what is|is anything|is there anything) [still] pending"
  restart:
    - "what happened (during|in|after) the [last] (restart|reboot|outage|power cut)"
  cancel:
    - "[<please>] cancel (the|my) last plan [please]"
  # Listened for only while a plan is pending.
  cancel_that:
    - "[<please>] cancel that [please]"

# A rule is pasted in as it stands, so it must bracket its own alternatives.
rules:
  please: "(please|(can|could|would) you [please])"
  the: "(the|my|our)"
  turn: "(turn|switch|change|bring)"
  place: "[<the>] ({area}|{floor} [floor])"
  there: "([in|on|at|of|across|around|throughout] <place>|{here}|{everywhere})"
  device: "[{all}] [<place>] [<the>] ({switchable} [light[s]|lamp[s]|lighting|scene]|{kind})"
  command: >-
    ((<turn> {state}|{activate}) <device> [<there>]
    |[<turn>] <device> ([<there>] [to] {state}|{state} <there>)
    |{open} [{all}] [<place>] [<the>] ({openable}|{covering}) [<there>]
    |{lock} [<the>] {lockable} [<there>])
  number: "({digits}|[{ones} {hundred} [and]] ({ones}|{teens}|{tens}[( |-){ones}]))"
  amount: >-
    ((<number>|{ones} {hundred}|{a}) [and {fraction}]( |-){unit} [and {fraction_more}]
    |{fraction} [of] [a|an] {unit})
  time: "<amount> [[and] <amount> [[and] <amount>]]"
  later: "{after} <time> [from now]"
  span: "{duration} <time>"

# What is said, and what it stands for.
lists:
  state: {"on": true, "(off|out)": false}
  activate: {activate: true, deactivate: false}
  open: {"(open|raise|lift) [up]": true, "(close|shut|lower) [up|down]": false}
  lock: {lock: true, unlock: false}
  all: {"(all [of]|every [single]|each [and every])": true}
  everywhere: {"(everywhere|in the (house|home))": true}
  here: {"([in] here|[in] (this|the|my|our) (room|area|space))": true}
  kind: {"(light|lights|lamp|lamps|lighting)": light, "fan[s]": fan}
  covering:
    "awning[s]": awning
    "blind[s]": blind
    "curtain[s]": curtain
    "garage door[s]": garage
    "gate[s]": gate
    "shade[s]": shade
    "shutter[s]": shutter
    "window[s]": window
  after: {"(in|after)": true}
  duration: {"for [the next]": true}
  unit: {"second[s]": 1, "minute[s]": 60, "hour[s]": 3600, "day[s]": 86400}
  a: {"(a|an)": 1, "a couple [of]": 2}
  fraction: &fractions
    "([a] half|1/2)": 0.5
    "[a] quarter": 0.25
    "three quarters": 0.75
  fraction_more: *fractions
  hundred: {hundred: 100}
  ones: {one: 1, two: 2, three: 3, four: 4, five: 5, six: 6, seven: 7, eight: 8, nine: 9}
  teens:
    {ten: 10, eleven: 11, twelve: 12, thirteen: 13, fourteen: 14, fifteen: 15,
     sixteen: 16, seventeen: 17, eighteen: 18, nineteen: 19}
  tens:
    {twenty: 20, thirty: 30, forty: 40, fifty: 50, sixty: 60, seventy: 70, eighty: 80,
     ninety: 90}

# By the name of an action.
verbs:
  turn_on: "turn on {names}"
  turn_off: "turn off {names}"
  open_cover: "open {names}"
  open_valve: "open {names}"
  close_cover: "close {names}"
  close_valve: "close {names}"
  lock: "lock {names}"
  unlock: "unlock {names}"
  other: "adjust {names}"

# In seconds: one, and several.
units:
  86400: ["1 day", "{count} days"]
  3600: ["1 hour", "{count} hours"]
  60: ["1 minute", "{count} minutes"]
  1: ["1 second", "{count} seconds"]

answers:
  list: "{first} and {last}"
  more: "{count} more"
  command_in: "{command} in {time}"
  then: "{first}, then {last}"
  started: "OK. I will {commands}."
  started_now: "Done. I will {commands}."
  unreachable: "I could not reach {names}."
  unreachable_in_part: "I could not reach part of {names}."
  done: "Done."
  awaiting_approval: "{names} needs approval in Home Assistant first."
  needs_review: "{names} is waiting to be reviewed in Home Assistant."
  failed: "Sorry, that did not work. {reason}"
  not_understood: "Sorry, I could not understand that."
  no_time: "That is no time at all, so I did nothing."
  no_target: "Sorry, I could not find that device there."
  which: "Which one? Say it again with its name or area."
  plan: "I will {commands}."
  plan_open: "{names} is under way."
  more_plans: "Further plans: {count}."
  nothing_pending: "You have nothing pending."
  cancelled: "Cancelled the plan for {names}."
  cancel_unsure: "To cancel the plan for {names}, say: cancel my last plan."
  no_restart: "I have no record of a restart."
  restart_clean: "Home Assistant restarted {ago} ago."
  restart_crash: "Home Assistant came back {ago} ago, after stopping unexpectedly."
  restart_quiet: "No plans were interrupted."
  restart_resumed: "Plans picked up again: {count}."
  restart_missed: "Missed: {count}."
  restart_parked: "Held for review: {count}."
  restart_uncertain: "Uncertain: {count}."
  restart_unfinished: "I am still catching up."
