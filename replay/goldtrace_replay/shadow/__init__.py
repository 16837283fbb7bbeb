"""Live traffic, replayed against a candidate or only scored. See docs/shadow.md.

`session` opens the `state` of an earlier start, or a new one. The `follower` lists new traces from
the `collector`, and `comparing` scores each and replays it on the `candidate`. Results are added to
the `tally`, and differences go back to the collector as flags for review.
"""
