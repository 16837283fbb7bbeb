"""Replaces secrets and personal values with keyed stand-ins, in the collector or in the SDK."""

from goldtrace_traces.redaction.redactor import Redactor
from goldtrace_traces.redaction.rules import RedactionRules, load_key

__all__ = ["RedactionRules", "Redactor", "load_key"]
