"""Exchanges with the API that take more than one request."""
