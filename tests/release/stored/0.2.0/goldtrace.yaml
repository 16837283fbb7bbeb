format: 1
dataset: dataset.jsonl
candidate: app:qualify
baseline: baseline.json
repeats: 2
evaluators:
  schema: {type: json_schema, schema: {type: object, required: [label]}}
  golden: {type: equals, path: label}
gate:
  schema: {min: 100%}
  golden: {min: 60%, max_drop: 0%}
  cost: {max_increase: 30%}
