"""One module for each section of the web app, listed in `web.routes`.

A page reads from the collector's services and fills a template. It never writes.
"""
