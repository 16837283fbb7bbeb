# Start the app with `node server.mjs`, then run `goldtrace replay` in this folder.
dataset: cases.jsonl
candidate:
  url: http://127.0.0.1:8787
  handles_own_tools: true   # server.mjs answers them from the request
evaluators:
  golden: {type: equals}
gate:
  golden: {min: 100%}
