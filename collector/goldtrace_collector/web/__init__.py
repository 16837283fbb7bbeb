"""The web app: pages rendered on the server, which write through the HTTP API.

A function in `pages/` reads from the collector's services and hands the result to a template.
`values`, `messages` and `turns` prepare what users recorded, so that templates only lay it out.
The scripts in `static/` send forms to the API, and swap in parts that the server has rendered.
"""
