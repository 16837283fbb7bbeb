"""What runs inside a worker process. It patches that process freely; no other imports it."""
