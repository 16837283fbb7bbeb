format: 1
dataset: cases.jsonl
candidate: app:answer_v2
baseline: recorded
repeats: 1  # the app runs at temperature 0
tools:
  search: live  # so that a change to it, or to the help centre, is tested too
evaluators:
  grounded: {type: grounded, kinds: [number, email, phone, url, id]}
  facts: {type: python, function: "checks:keeps_the_facts"}
  # correct: {type: judge, criterion: correctness, model: gpt-4o-mini}
gate:
  grounded: {min: 100%}
  facts: {min: 90%}
  # correct: {max_drop: 0%}
