"""Every module here exposes a `router`, which the app mounts."""
