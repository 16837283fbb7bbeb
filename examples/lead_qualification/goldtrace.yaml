dataset: leads
candidate: app:qualify_v2
baseline: recorded
concurrency: 8
evaluators:
  schema: {type: json_schema, schema: lead.schema.json}
  score: {type: range, path: score, min: 0, max: 100}
  golden: {type: equals, path: label}
gate:
  schema: {min: 99%}
  score: {min: 99%}
  golden: {min: 90%}
  latency: {max_increase: 20%}
  cost: {max_increase: 30%}
