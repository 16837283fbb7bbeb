"""Another prompt or model, tried on recorded model calls without the app's code.

`recorded` picks a case's call, and `history` adds what the provider had stored for it. `routes`
says which vendor and API get it. `request` edits the recorded body or, for another API, has `apis`
read it into a `dialogue` and write it out again. `models` then fits the settings to the model.
`executor` has a worker send the request, and `replies` turns the answer into the case's output.
"""
