"""Runs one version of a workflow on cases, without letting it touch production.

`opening` gives an `executor` for the kind of candidate: `python_candidate`, `http_candidate` or
`prompts`. For code that runs here, a `supervisor` starts a worker (`launch`), talks to it over a
`link`, and replaces it if it dies. `outcomes` turns a case into the worker's request, and the
worker's report into an outcome. `info` describes the version, with its `fingerprints`.
"""
