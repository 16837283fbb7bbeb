"""The web app: pages rendered on the server, which write through the HTTP API."""
