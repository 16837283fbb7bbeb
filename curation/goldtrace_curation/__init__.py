"""From reviewed traces and files to versioned datasets.

`review_queue` picks the trace to review next, and `reviews` says which case follows from what
reviewers said. `promotion` brings the draft of the next version (`manifest`) in line with those
reviews. `formats` reads and writes files of cases, and `source` loads the cases that a suite names.
Nothing is stored here: that is the job of `goldtrace_collector.curation`.
"""
