"""Score an output in four layers: format, rules, golden cases, judge."""
