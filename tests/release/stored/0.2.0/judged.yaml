dataset: dataset.jsonl
candidate: app:qualify
evaluators:
  fitting: {type: judge, rubric: The label fits the message., model: gpt-4o-mini}
