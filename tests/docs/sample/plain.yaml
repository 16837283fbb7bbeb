dataset: golden/leads.jsonl
candidate: app:qualify_v2
repeats: 1
evaluators:
  golden: {type: equals, path: label}
gate:
  golden: {min: 90%}
