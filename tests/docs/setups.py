"""What each page's examples take for granted, and which of them cannot run in a test."""

from dataclasses import dataclass, field

from tests.docs import data_blocks

BLOCKS = "It runs until it is stopped."
ELSEWHERE = "It needs Docker, or Kafka and a ClickHouse server."
ITSELF = "It installs the project or runs its tests."
OWN_TEST = "A test of its own runs it in the example's folder."


@dataclass(frozen=True)
class Setup:
    # Commands that come first, in a copy of sample/.
    before: tuple[str, ...] = ()
    # The file of sample/ that serves as goldtrace.yaml; None for a page that writes its own.
    suite: str | None = "plain.yaml"
    # The server holds the traces of production.py.
    traces: bool = False
    # The page gets a home of its own, and no server.
    alone: bool = False
    # The page's Python blocks run as one script, between these two.
    python: tuple[str, str] | None = None
    # Shell lines that are only parsed, by how they start, with the reason.
    parsed: dict[str, str] = field(default_factory=dict)
    # What takes each block that is not sh, python, yaml or jsonl, in order.
    others: tuple = ()
    # Text that the page's commands must have printed.
    prints: tuple[str, ...] = ()


_SENT = "assert goldtrace.flush(60) and goldtrace.stats().sent"
_REVIEWED = ("goldtrace review approve 5e75e09f 32131f24",)
_PROMOTED = (*_REVIEWED, "goldtrace dataset promote leads")
_REPLAYED = ("goldtrace replay",)

SETUPS = {
    "README.md": Setup(
        traces=True,
        before=_REVIEWED,
        suite=None,
        python=("", f"qualify('Hello')\n{_SENT}"),
        parsed={"make": ITSELF, "goldtrace serve": BLOCKS},
        others=(data_blocks.demo_output,),
    ),
    "docs/access.md": Setup(alone=True, parsed={"goldtrace serve": BLOCKS}, prints=("sk-gt-",)),
    "docs/api.md": Setup(
        traces=True,
        python=(
            "",
            "with connect() as c:\n    assert c.datasets.get('refunds').cases == 1",
        ),
    ),
    "docs/architecture.md": Setup(others=(data_blocks.picture,)),
    "docs/canary.md": Setup(
        before=_REPLAYED,
        python=("", f"assert qualify('Hello')['label']\n{_SENT}"),
        others=(data_blocks.webhook_call,),
        prints=("v2 is promoted",),
    ),
    "docs/candidates.md": Setup(
        python=(
            "def qualify(message, db): return {message: db}\ndef test_database(): return 'db'",
            "assert replay_qualify('Hello') == {'Hello': 'db'}",
        ),
        others=(data_blocks.candidate_request,),
    ),
    "docs/compare.md": Setup(
        parsed=dict.fromkeys(
            (
                "goldtrace dataset import",
                "LEAD_MODEL=",
                "goldtrace compare --baseline",
                "goldtrace explain",
            ),
            OWN_TEST,
        ),
        others=(data_blocks.explanation,),
        prints=("Recommended: ",),
    ),
    "docs/replay.md": Setup(python=("", "test_lead_qualification()"), prints=("Pushed run",)),
    "docs/datasets.md": Setup(traces=True, before=_REVIEWED, prints=("leads@3",)),
    "docs/deployment.md": Setup(
        parsed=dict.fromkeys(
            (
                "goldtrace serve",
                "cd deploy",
                "printf",
                "docker compose",
                "export GOLDTRACE_URL",
                "goldtrace doctor",
                "GOLDTRACE_TEST_CLICKHOUSE_URL",
            ),
            ELSEWHERE,
        )
    ),
    "docs/evaluators.md": Setup(
        traces=True,
        before=(*_REVIEWED, "goldtrace review reject 8d6a1cbf --tag hallucination"),
        suite="judged.yaml",
        python=(
            "",
            "assert is_brief({'reason': 'It says so.'}) == (True, '3 words')\n"
            "assert Brevity(words=1)({'reason': 'Says so.'}) == 0.5",
        ),
        prints=("2 of 3 labels",),
    ),
    "docs/gate.md": Setup(before=_REPLAYED, prints=("Approved 1",)),
    "docs/migration-guide.md": Setup(parsed={"goldtrace serve": BLOCKS}),
    "docs/operations.md": Setup(
        alone=True,
        before=("goldtrace traces import traces.jsonl",),
        parsed={
            "docker compose": ELSEWHERE,
            "goldtrace backup restore home.avro --kafka": ELSEWHERE,
            "goldtrace serve --kafka": ELSEWHERE,
        },
        prints=("Restored into",),
    ),
    "docs/privacy.md": Setup(
        traces=True,
        python=("import goldtrace", f"goldtrace.workflow(lambda text: text)('Hello')\n{_SENT}"),
        parsed={
            "export GOLDTRACE_REDACT_": BLOCKS,
            "goldtrace serve": BLOCKS,
            "GOLDTRACE_RETENTION_DAYS=30 goldtrace serve": BLOCKS,
        },
        prints=("Deleted 1 trace.", "Deleted 4 traces."),
    ),
    "docs/review.md": Setup(traces=True, before=_REVIEWED),
    "docs/sdk.md": Setup(
        python=(
            "import contextvars, threading\nworked = threading.Event()\nwork = worked.set",
            f"assert worked.wait(60) and qualify('Hello') == {{'label': 'Warm lead'}}\n{_SENT}",
        )
    ),
    "docs/shadow.md": Setup(
        traces=True,
        parsed={
            "goldtrace shadow --sample-rate": BLOCKS,
            "goldtrace shadow --no-candidate": BLOCKS,
        },
        prints=('"traces": 5',),
    ),
    "docs/suite.md": Setup(traces=True, before=_PROMOTED, suite=None),
    "docs/traces.md": Setup(
        traces=True,
        python=("", "assert goldtrace.flush()"),
        others=(data_blocks.prices,),
        prints=("Can I get a refund?", "traced-elsewhere"),
    ),
    "docs/tutorial.md": Setup(parsed={"goldtrace serve": BLOCKS}),
}
