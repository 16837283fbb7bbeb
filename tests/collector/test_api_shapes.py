"""What all public routes have in common."""

import pytest

from tests.support.server import local
from tests.support.spans import trace_id, trace_spans

pytestmark = pytest.mark.filterwarnings("error::pydantic.warnings.UnsupportedFieldAttributeWarning")


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with local(tmp_path_factory.mktemp("home")) as opened:
        opened.add([span for n in range(3) for span in trace_spans(n, text=f"Question {n}")])
        review = {"trace_ids": [trace_id(n) for n in range(3)], "verdict": "approved"}
        opened.api.post("/reviews", review | {"reviewer": "r"})
        opened.api.post("/datasets/leads/promote")
        yield opened


def test_a_public_reply_is_a_named_object_and_a_refusal_is_an_error(collector):
    paths = collector.api.get("/openapi.json")["paths"]
    assert not any("queue" in path or "keys" in path for path in paths)
    for path, methods in paths.items():
        if not path.startswith("/api/v1/") or "otel" in path or path.endswith("/export"):
            continue
        for operation in methods.values():
            replies = {
                status: reply["content"]["application/json"]["schema"]
                for status, reply in operation["responses"].items()
            }
            assert list(replies.pop("200")) == ["$ref"], path
            assert replies == {"default": {"$ref": "#/components/schemas/Refusal"}}, path


@pytest.mark.parametrize(
    ("path", "key"),
    [("/traces", "traces"), ("/reviews", "traces"), ("/datasets/leads/cases", "cases")],
)
def test_long_lists_are_paged_alike(collector, path, key):
    first = collector.api.get(path, limit=2)
    last = collector.api.get(path, limit=2, cursor=first["next_cursor"])
    assert (len(first[key]), len(last[key]), last["next_cursor"]) == (2, 1, None)
    assert first[key] + last[key] == collector.api.get(path)[key]
    refused = collector.http.get(f"/api/v1{path}", params={"cursor": "elsewhere"})
    assert (refused.status_code, "cursor" in refused.json()["error"]) == (400, True)


def test_a_review_shows_the_start_of_its_input(collector):
    assert collector.api.get(f"/reviews/{trace_id(1)}")["input_preview"] == "Question 1"
