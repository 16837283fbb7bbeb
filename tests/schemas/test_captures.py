import pytest

from goldtrace_schemas.reading import read_trace
from tests.schemas.captures import CAPTURES, assert_gives_truth

every_capture = pytest.mark.parametrize("capture", CAPTURES.values(), ids=CAPTURES)


@every_capture
def test_a_capture_gives_its_truth(capture):
    assert_gives_truth(read_trace(capture.spans()).model_dump(mode="json"), capture.truth)
