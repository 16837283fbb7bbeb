"""The API reference, from the OpenAPI document."""

from collections import defaultdict

from fastapi import Response

from goldtrace_collector.web.page import VisitDep, page_router

router = page_router()


@router.get("/docs")
def api_reference(visit: VisitDep) -> Response:
    document = visit.request.app.openapi()
    sections = defaultdict(list)
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            sections[operation.get("tags", ["Other"])[0]].append((method.upper(), path, operation))
    schemas = document["components"]["schemas"]
    return visit.render("reference.html", sections=sorted(sections.items()), schemas=schemas)
