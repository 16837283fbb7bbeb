arithmetic:
  id: arithmetic.dev.v0
arithmetic.dev.v0:
  class: evals.elsuite.basic.match:Match
  args: {samples_jsonl: arithmetic/samples.jsonl}
