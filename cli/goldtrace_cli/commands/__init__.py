"""One module for each top-level command, which `main` lists with its summary.

A command's docstring is its help, and also its entry in docs/commands.md.
"""
