dataset: refunds
candidate: app:chat
repeats: 3  # The stand-in never varies. With a real model, leave this line out.
evaluators:
  actions: {type: actions}  # It makes the approved writes, and no others.
  quote: {type: python, function: "checks:quotes_the_amount"}
gate:  # There is no latency rule, since the stand-in's time is only this machine's load.
  quote: {min: 90%}
  cost: {max_increase: 30%}
