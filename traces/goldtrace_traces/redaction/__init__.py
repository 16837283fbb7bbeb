"""Replaces secrets and personal values with keyed stand-ins, in the collector or in the SDK.

`rules` says what to look for. The `redactor` skips the spans that `hints` clears, runs the
`detectors` over the rest, also inside JSON's `escapes`, and puts `stand_ins` in place of the finds.
"""

from goldtrace_traces.redaction.redactor import Redactor
from goldtrace_traces.redaction.rules import RedactionRules, load_key

__all__ = ["RedactionRules", "Redactor", "load_key"]
