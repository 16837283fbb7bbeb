"""Everything stored, as one file of events that any log can take."""
