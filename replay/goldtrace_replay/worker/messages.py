"""What a worker and its parent tell each other over a private socket.

`encoding.py` says what a message may hold. A new class or field here needs no other change.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from goldtrace_replay.sandbox.policy import Policy
from goldtrace_replay.worker.digests import FileDigests
from goldtrace_replay.worker.renaming import Renaming
from goldtrace_schemas.span import Span

Status = Literal["ok", "error", "timeout", "crash", "diverged", "fault"]

HEARTBEAT_SECONDS = 0.5
IMPORT_LIMIT_SECONDS = 300
# A shadow finds this in a `CannotLoad`, and tries again once it has a trace.
NEEDS_A_CASE = "The app opens an MCP session, and there is no case yet to describe the server."


@dataclass
class ToolPlan:
    """`ToolSettings`, which a worker cannot import quickly."""

    policy: Literal["auto", "recorded", "stub", "live"] = "auto"
    function: str | None = None
    writes: bool | None = None
    match_on: list[str] | None = None
    on_miss: str = "diverge"
    stub: Any = None
    argument_rules: dict[str, Any] = field(default_factory=dict)  # for matching a write


@dataclass
class CheckoutPlan:
    ref: str
    root: str
    working_tree: str
    installed: dict[str, str]  # module that pip copied out of the working tree: its project here


@dataclass
class LadderPlan:
    """What may answer a read, besides the recording of its own case."""

    local: set[str] = field(default_factory=set)  # tools' names, or paths where a name is shared
    learnt: dict[str, dict[str, list["RecordedCall"]]] = field(default_factory=dict)  # by case id
    reads: dict[str, list["CaseReads"]] = field(default_factory=dict)  # the dataset's, by tool name
    shares: bool = True
    trial: bool = False  # this worker only tries the tools


@dataclass
class WorkerPlan:
    """The first message to a worker."""

    target: str
    base_dir: str
    scratch_dir: str
    concurrency: int
    timeout: float
    sandbox: Policy
    tools: dict[str, ToolPlan]
    record: bool = False
    recorded_kinds: dict[str, str] = field(default_factory=dict)  # by tool name
    recorded_writes: set[str] = field(default_factory=set)
    sample_inputs: list[Any] = field(default_factory=list)
    checkout: CheckoutPlan | None = None
    ladder: LadderPlan = field(default_factory=LadderPlan)
    recorded_clock: bool = False
    mcp_servers: list["RecordedServer"] = field(default_factory=list)
    mcp_tools: set[str] = field(default_factory=set)  # those that the recordings call
    harmless: set[str] = field(default_factory=set)  # tools that need no mark of their own


class RecordedCall(NamedTuple):
    arguments: Any
    result: Any
    error: str | None
    error_type: str | None
    latency_ms: float | None
    source_hash: str | None  # only our own SDK records one
    function: str | None
    types: dict[str, list[Any]] | None
    writes: bool
    whole: bool  # False if the result is a placeholder


class RecordedServer(NamedTuple):
    """An `McpServer`, with the keys of those that were recorded beside it."""

    key: str
    name: str
    transport: str
    address: list[str]
    replies: dict[str, dict[str, Any]]
    beside: set[str]


class CaseReads(NamedTuple):
    """One case's recorded calls of one tool."""

    case_id: str
    calls: list[RecordedCall]
    started_at: float | None
    wrote: bool  # the case or an earlier turn made a write, which a read may have seen


class Trial(NamedTuple):
    """What a tool did when it was run offline on its recorded arguments."""

    reproduced: bool
    differs: tuple[str, str] | None  # a case's id, and the other result that it steadily gave


class RunCase(NamedTuple):
    number: int
    input: Any
    calls: dict[str, list[RecordedCall]]  # by tool name
    renaming: Renaming | None = None  # for a turn of a conversation
    case_id: str = ""
    started_at: float | None = None  # the recorded time, in seconds since 1970
    input_types: list[Any] | None = None
    mcp_servers: tuple[RecordedServer, ...] = ()


class Turn(NamedTuple):
    """The reply to `AskTurn`. It is not granted when the endpoint has refused for too long."""

    ticket: int
    granted: bool


class Ready(NamedTuple):
    version: str | None
    code_fingerprint: str
    files: FileDigests
    steps: dict[str, dict[str, Any]]
    notes: list[str]


class CannotLoad(NamedTuple):
    reason: str


class Finished(NamedTuple):
    number: int
    status: Status
    overran: bool  # its thread may still be running
    output: Any
    error: str | None
    latency_ms: float
    workflow: str | None
    version: str | None
    answered_ms: list[float]  # the recorded time of each call answered from the recording
    spans: list[Span]
    foreign_spans: list[Span]  # of the app's own instrumentation
    reached_out: bool
    new_steps: dict[str, dict[str, Any]]
    new_files: FileDigests
    streamed: bool = False


class AskTurn(NamedTuple):
    ticket: int  # the same for every attempt at one request
    endpoint: str
    refusal: dict[str, str] | None  # the headers of the last attempt's 429


class Accepted(NamedTuple):
    endpoint: str


class Note(NamedTuple):
    text: str


class FilesChanged(NamedTuple):
    """The worker's copies now differ from how the app's import left them."""

    path: str


class Refused(NamedTuple):
    reason: str


class RunApart(NamedTuple):
    """The cases cannot share a process, so each needs one to itself while it runs."""

    reason: str


class Alive(NamedTuple):
    pass
