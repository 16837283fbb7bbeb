import pytest

from tests.replay.harness import call, opened, output, run_one, write

TOOLS = """
    import functools
    from dataclasses import dataclass

    def ran():
        open("tool.ran", "w")

    def logged(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return function(*args, **kwargs)
        return wrapper

    def weather(city: str, days: int = 1):
        ran()

    TABLE = {"weather": weather}

    @logged
    async def send(to, text):
        ran()

    def pages(query):
        yield ran()

    def make(secret):
        def enclosed(query):
            return secret, ran()
        return enclosed

    enclosed = make("s")

    class Crm:
        def update(self, label):
            ran()

    @dataclass
    class Filter:
        text: str
        limit: int = 5

    def find(run_manager, ctx: "RunContext[None]", wanted: Filter):
        ran()

    # Stand-ins with the shape of LangChain's tool objects.
    class StructuredTool:
        def __init__(self, func):
            self.func, self.coroutine = func, None

    class SearchTool:
        def _run(self, query):
            ran()

    structured, subclassed = StructuredTool(lambda query: ran()), SearchTool()
"""
APP = """
    import inspect
    from kit.tools import *
    from kit.tools import weather as forecast

    update = Crm().update

    def run(code):
        return eval(code)
"""
PATHS = {
    name: {"function": f"kit.tools:{name}"} for name in ("weather", "pages", "enclosed", "find")
}
PATHS |= {
    "send": {"function": "kit/tools.py:send", "writes": True},
    "update": {"function": "kit.tools:Crm.update", "writes": True},
    "structured": {"function": "kit.tools:structured"},
    "subclassed": {"function": "app:subclassed"},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write(tmp_path_factory.mktemp("paths"), {"app.py": APP, "kit/tools.py": TOOLS})


@pytest.fixture(scope="module")
def executor(folder):
    with opened(folder, tools=PATHS) as executor:
        yield executor


@pytest.mark.parametrize(
    ("code", "name", "arguments"),
    [
        ("forecast('Huế')", "weather", {"city": "Huế"}),
        ("TABLE['weather']('Huế', days=1)", "weather", "Huế"),
        ("weather('Huế', 2)", "weather", {"city": "Huế", "days": "2"}),
        ("send('a', 'new text')", "send", {"to": "a", "text": "old text"}),
        ("list(pages('q'))", "pages", {"query": "q"}),
        ("enclosed('q')", "enclosed", {"query": "q"}),
        ("update('old')", "update", {"label": "old"}),
        ("find(object(), object(), Filter('a'))", "find", {"text": "a"}),
        ("structured.func('q')", "structured", "q"),
        ("subclassed._run('q')", "subclassed", "q"),
    ],
)
def test_every_reference_to_the_tool_is_answered(executor, folder, code, name, arguments):
    outcome = run_one(executor, code, call(name, arguments, ["recorded"]))
    assert output(outcome) == ["recorded"]
    assert [each.name for each in outcome.recording.tool_calls] == [name]
    assert outcome.recording.tool_calls[0].writes == (name in ("send", "update"))
    assert executor.description.steps[name].source_hashes
    assert not (folder / "tool.ran").exists()


def test_frameworks_still_see_the_same_function(executor):
    code = "[str(inspect.signature(weather)), inspect.isgeneratorfunction(pages), weather.__name__]"
    assert output(run_one(executor, code)) == ["(city: str, days: int = 1)", True, "weather"]


def test_other_arguments_diverge(executor):
    assert run_one(executor, "weather('Vinh')", call("weather", "Huế")).status == "diverged"
