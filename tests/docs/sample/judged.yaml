dataset: golden/leads.jsonl
evaluators:
  hallucination: {type: judge, criterion: hallucination, model: gpt-4o-mini}
