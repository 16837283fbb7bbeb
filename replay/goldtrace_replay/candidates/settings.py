"""The keys of a suite that say what runs, and what it may touch."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    FiniteFloat,
    PositiveInt,
    Tag,
    model_serializer,
    model_validator,
)

from goldtrace_evaluators.fields import PerMinute, Seconds, Text, Url, VariableName
from goldtrace_replay.sandbox.hosts import endpoint_of
from goldtrace_schemas.model import Model

GIT_PREFIX = "git:"

Policy = Literal["auto", "recorded", "stub", "live"]

IMPORT_PATH = re.compile(r".+:[^\W\d]\w*(\.[^\W\d]\w*)*")


def _import_path(text: str) -> str:
    if not IMPORT_PATH.fullmatch(text):
        raise ValueError(f"{text!r} is not module:function or path/to/file.py:function")
    return text


def is_git(spec: object) -> bool:
    return isinstance(spec, str) and spec.startswith(GIT_PREFIX)


def _code_reference(text: str) -> str:
    return text if is_git(text) else _import_path(text)


def _host(text: str) -> str:
    if not text.startswith(("/", "@")):
        try:
            endpoint_of(text)
        except ValueError:
            raise ValueError(f"{text!r} is not host, host:port, *.domain or a path") from None
    return text


def _switch(value: Any) -> Any:
    if isinstance(value, bool):
        return "on" if value else "off"
    return value.lower() if isinstance(value, str) else value


def _variable_value(value: Any) -> Any:
    """YAML reads `PORT: 5432` as a number, and `DEBUG: true` as a boolean."""
    return str(value).lower() if isinstance(value, int | float) else value


class HttpCandidate(Model):
    """A workflow in any language, behind an HTTP endpoint."""

    url: Url = Field(description="Each case is posted to it.")
    headers_env: dict[str, VariableName] = Field(
        default_factory=dict, description="Header name: the environment variable with its value."
    )
    handles_own_tools: bool = Field(
        False, description="Confirms that the endpoint itself keeps its tools from running."
    )


VendorName = Literal["openai", "anthropic", "google", "bedrock"]


class ForcedTool(Model):
    name: str


class ModelSettings(Model):
    """Settings by their names in OpenAI's chat API. Null removes a recorded one."""

    temperature: FiniteFloat | None = None
    top_p: FiniteFloat | None = None
    top_k: int | None = None
    max_tokens: PositiveInt | None = None
    stop: str | list[str] | None = None
    seed: int | None = None
    frequency_penalty: FiniteFloat | None = None
    presence_penalty: FiniteFloat | None = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh"] | None = None
    verbosity: Literal["low", "medium", "high"] | None = None
    response_format: dict[str, Any] | None = None
    tool_choice: Literal["auto", "none", "required"] | ForcedTool | None = None
    parallel_tool_calls: bool | None = None

    @model_serializer(mode="wrap")
    def _keep_nulls(self, _dump: Any) -> dict[str, Any]:
        """A setting that is null differs from one that is not given, also in a stored run."""
        given = {name: value for name, value in self if name in self.model_fields_set}
        return {k: dict(v) if isinstance(v, ForcedTool) else v for k, v in given.items()}


class PromptCandidate(Model):
    """Another system prompt or model, applied to each case's recorded model call."""

    prompt: Text | None = Field(None, description="A file that replaces the system prompt.")
    model: Text | None = Field(
        None, description="A name, or provider:name. Default: the recorded one."
    )
    provider: VendorName | None = Field(
        None, description="Whose API to speak; default: that of the model's maker, or as recorded."
    )
    settings: ModelSettings | None = Field(None, description="These replace the recorded ones.")
    call: Literal["first", "last", "every"] | Annotated[int, Field(ge=1)] = Field(
        "last", description="Which model call of a trace to repeat, counting from 1."
    )
    base_url: Url | None = Field(
        None, description="The endpoint; default: the provider's variable for it, else its own."
    )
    api_key_env: VariableName | None = Field(
        None, description="The variable that holds the key; default: the provider's usual one."
    )

    @model_validator(mode="after")
    def _name_one_vendor(self) -> Self:
        if self.provider and self.provider != self.vendor:
            raise ValueError(f"`provider` is {self.provider}, but `model` names {self.vendor}")
        return self

    @property
    def vendor(self) -> str | None:
        """The one that the suite names, before the model's name or as `provider`."""
        prefix, colon, _ = (self.model or "").partition(":")
        return prefix if colon and prefix in get_args(VendorName) else self.provider

    @property
    def given_settings(self) -> dict[str, Any]:
        return self.settings.model_dump() if self.settings else {}

    @property
    def model_name(self) -> str | None:
        return self.model and self.model.removeprefix(f"{self.vendor}:")


def _candidate_kind(value: Any) -> str:
    if isinstance(value, HttpCandidate) or (isinstance(value, dict) and "url" in value):
        return "http"
    return "prompt" if isinstance(value, PromptCandidate | dict) else "python"


# The text is module:function, path/to/file.py:function or git:REF.
CandidateSpec = Annotated[
    Annotated[str, AfterValidator(_code_reference), Tag("python")]
    | Annotated[HttpCandidate, Tag("http")]
    | Annotated[PromptCandidate, Tag("prompt")],
    Discriminator(_candidate_kind),
]


def reference_of(spec: CandidateSpec) -> str:
    """The candidate in a few words, for reports."""
    if isinstance(spec, str):
        return spec
    if isinstance(spec, HttpCandidate):
        return spec.url
    named = f"{spec.prompt or 'the recorded prompt'} on {spec.model or 'the recorded model'}"
    settings = ", ".join(f"{name} {value}" for name, value in spec.given_settings.items())
    return f"{named} with {settings}" if settings else named


class ToolSettings(Model):
    """How replay treats one tool or retriever."""

    policy: Policy = Field(
        "auto", description="Where its results come from. `recorded` never runs it."
    )
    function: Annotated[str, AfterValidator(_import_path)] | None = Field(
        None, description="module:name of a function or tool object that has no @goldtrace.tool."
    )
    writes: bool | None = Field(
        None, description="It changes something. False says that an MCP tool only reads."
    )
    match_on: list[str] | None = Field(None, description="The arguments that must be equal.")
    on_miss: Literal["diverge", "next", "live"] = Field(
        "diverge", description="What happens to a call that the recording lacks."
    )
    stub: Any = Field(None, description="The result under policy stub, or of an unrecorded write.")
    accept: bool | str = Field(
        False, description="The version of its code that may pass untested, or true for any."
    )

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_policy(cls, value: Any) -> Any:
        return {"policy": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _keep_writes_from_running(self) -> Self:
        if self.writes and "live" in (self.policy, self.on_miss):
            raise ValueError("a tool that writes never runs in replay, so it cannot be live")
        return self

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: Any) -> dict[str, Any]:
        return {"anyOf": [{"enum": ["auto", "recorded", "stub", "live"]}, handler(core_schema)]}


class ExecutionSettings(Model):
    concurrency: int = Field(8, ge=1, le=1024, description="Cases in flight at once.")
    timeout: Seconds = Field(120, description="Seconds that one case may take.")
    rate_limit: PerMinute | None = Field(None, description="Model requests a minute.")
    conversation_argument: Text | Literal[False] | None = Field(
        None,
        description="The argument that holds a conversation's id, such as config.thread_id. "
        "By default it is found by its value. With false, each case runs alone under its own id.",
    )
    clock: Literal["recorded", "real"] = Field(
        "recorded", description="The time that the workflow sees: its case's, or today's."
    )
    tools: dict[str, ToolSettings] = Field(
        default_factory=dict, description="Settings for tools and retrievers, by name."
    )
    allow_hosts: list[Annotated[str, AfterValidator(_host)]] = Field(
        default_factory=list,
        description="host, host:port, *.domain or a socket's path that the candidate may reach.",
    )
    allow_paths: list[Text] = Field(
        default_factory=list,
        description="Files and folders that the candidate may change for real, not as copies.",
    )
    env: dict[VariableName, Annotated[str, BeforeValidator(_variable_value)]] = Field(
        default_factory=dict,
        description="Variables for the workflow, such as a scratch database's URL.",
    )
    sandbox: Annotated[Literal["on", "off"], BeforeValidator(_switch)] = Field(
        "on", description="With off, nothing keeps C code and other programs from production."
    )

    def readers(self) -> set[str]:
        """Give the bare names of the tools that the suite says do not write."""
        keys = [key for key, tool in self.tools.items() if tool.writes is False]
        return {*keys, *(key.rpartition(".")[2] for key in keys)}

    def argument_rules(self) -> dict[str, dict[str, Any]]:
        """Say by tool how a write's arguments are matched. A suite takes this from `actions`."""
        return {}
