"""What the HTTP API takes and gives, one module for each part of it.

The collector builds these replies and `goldtrace.client` parses them, so both sides share one
definition. A model's docstring and its fields' descriptions appear in the OpenAPI document.
"""
