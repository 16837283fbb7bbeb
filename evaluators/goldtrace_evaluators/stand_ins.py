"""The marks by which redaction's stand-ins can be told from real values.

A replay worker imports this module, so it uses the standard library alone. A test holds these
patterns to what `goldtrace_traces.redaction` writes.
"""

import re

# Each pattern is named for the redaction rule that leaves such stand-ins.
MARKS = {
    "secrets": r"REDACTED[A-Z]{12}[A-Z.]*|(?<!\d)9999(?:[ -]?\d){10,15}",
    "emails": r"redacted-[a-z]{12}",
    "phones": r"(?<!\d)\d(?:[ .()-]{0,3}0){3}(?!(?:[ .()-]{0,3}0){4})(?:[ .()-]{0,3}\d){4,11}",
}
STAND_IN = re.compile("|".join(MARKS.values()))
