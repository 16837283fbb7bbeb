"""What the manual has shown users, one line a promise.

At a release, `python -m tests.release.surface` adds the new promises to `surface.txt`. A compatible
change keeps every line true, so one that is no longer true marks a break.
"""

import dataclasses
import hashlib
import importlib
import inspect
import re
import tempfile
from pathlib import Path

import click
from pydantic import BaseModel

import goldtrace
from goldtrace.client import Client
from goldtrace_cli.main import main
from goldtrace_replay.candidates.http_reply import _Reply
from goldtrace_replay.suite import Suite
from goldtrace_schemas import attributes
from tests.docs.pages import PAGES, Page
from tests.support.server import local

ROOT = Path(__file__).parents[2]
SNAPSHOT = Path(__file__).with_name("surface.txt")
PUBLIC_MODULES = ["goldtrace", "goldtrace.client", "goldtrace.models", "goldtrace_replay"]
# prometheus_client adds a `_created` series to each counter.
OWN_METRIC = r"# TYPE (goldtrace_\w+(?<!_created) \w+)"
NEVER_EDITED = ["schemas/*/avro/*.avsc", "collector/*/store/migrations/*.sql"]


def current_surface():
    """Describe all that the code offers, whether the manual shows it or not."""
    with tempfile.TemporaryDirectory() as home, local(Path(home)) as collector:
        openapi = collector.http.get("/api/v1/openapi.json").json()
        metrics = collector.http.get("/metrics").text
    suite = Suite.model_json_schema()
    return {
        *(line for module in PUBLIC_MODULES for line in _module(module)),
        *_python("python goldtrace.stats()", type(goldtrace.stats())),
        *_client(),
        *_command("goldtrace", main),
        *_routes(openapi),
        *_definitions("json", openapi["components"]["schemas"]),
        *_definitions("suite", suite["$defs"] | {"Suite": suite}),
        *_definitions("http-candidate", {"Reply": _Reply.model_json_schema()}),
        *_variables(),
        *(f"metric {each}" for each in re.findall(OWN_METRIC, metrics)),
        *(f"span {value}" for value in vars(attributes).values() if _is_attribute(value)),
        *_never_edited(),
    }


def shown(surface, pages=PAGES):
    """Keep the lines whose subject a user's page spells as code."""
    manual = [page for page in pages if page.name != "CONTRIBUTING.md"]
    code = " ".join(
        text for page in manual for text in (*page.code_spans, *(b.text for b in page.blocks))
    )
    names = {*re.findall(r"\w+", code), *re.findall(r"goldtrace(?:\.\w+)+", code)}
    return {line for line in surface if names.issuperset(_names_in(line))}


def _names_in(line):
    """Name what the manual must spell for this line to be a promise."""
    kind, _, rest = line.partition(" ")
    match kind:
        case "python":
            name, parameter = re.search(r"(\w+)(?:$|\(\)$|\(\**(\w+))", rest).groups()
            return [name, parameter or name]
        case "json" | "suite" | "http-candidate":
            return [re.split(r"[.:]", rest.partition(":")[0])[-1]]
        case "metric" | "span":
            return rest.split()[:1]
    # The reference pages list every command, route and variable, which their own tests check.
    return []


def promised_surface():
    return set(SNAPSHOT.read_text(encoding="utf-8").splitlines())


def _module(name):
    module = importlib.import_module(name)
    for export in module.__all__:
        yield from _python(f"python {name}.{export}", getattr(module, export))


def _client():
    """The API's page lists the public methods of each part of the client."""
    client = Client(http=None)
    for part, methods in re.findall(r"\| `client\.(\w+)` \|(.*)", Page("docs/api.md").text):
        for name in re.findall(r"\w+", methods):
            method = getattr(getattr(client, part), name)
            yield from _python(f"python client.{part}.{name}", method)


def _python(path, value):
    yield path
    if inspect.isclass(value) and issubclass(value, BaseModel):
        yield from (f"{path}.{field}" for field in value.model_fields)
    elif dataclasses.is_dataclass(value):
        yield from (f"{path}.{field.name}" for field in dataclasses.fields(value))
    elif not inspect.isclass(value) or not issubclass(value, Exception | Client):
        yield from _parameters(path, value)


def _parameters(path, function):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name != "self":
            place = "by name" if each.kind >= each.KEYWORD_ONLY else f"at {position}"
            yield f"{path}({each.replace(annotation=each.empty)}) {place}"


def _command(path, command):
    yield f"command {path}"
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for position, argument in enumerate(arguments):
        yield from _input(f"command {path} <{position}>", argument)
    for option in command.params:
        if isinstance(option, click.Option) and not option.hidden:
            for flag in option.opts + option.secondary_opts:
                yield from _input(f"command {path} {flag}", option)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from _command(f"{path} {name}", command.get_command(context, name))


def _input(path, parameter):
    is_flag = getattr(parameter, "is_flag", False)
    yield f"{path}{'' if is_flag else ' VALUE'}{' (required)' if parameter.required else ''}"
    if parameter.multiple or parameter.nargs == -1:
        yield f"{path} repeats"
    for choice in getattr(parameter.type, "choices", ()):
        yield f"{path} {choice}"


def _routes(openapi):
    for path, operations in openapi["paths"].items():
        for method, operation in operations.items():
            route = f"route {method.upper()} {path}"
            yield route
            for each in operation.get("parameters", ()):
                if each["in"] != "path":
                    yield from _field(f"{route} ?{each['name']}", each["schema"], each["required"])
            bodies = {"takes": operation.get("requestBody", {})} | {
                f"gives {status}": reply
                for status, reply in operation["responses"].items()
                if status.startswith("2")
            }
            for role, body in bodies.items():
                for content in body.get("content", {}).values():
                    yield from _field(f"{route} {role}", content.get("schema", {}))


def _definitions(kind, definitions):
    for title, schema in definitions.items():
        name = _model_name(title)
        if "properties" not in schema:
            yield from _field(f"{kind} {name}", schema)
        for form in schema.get("anyOf", [schema]):
            for key, field in form.get("properties", {}).items():
                yield from _field(f"{kind} {name}.{key}", field, key in form.get("required", ()))


def _model_name(title):
    """FastAPI describes a model twice if it is read and written differently."""
    return title.removesuffix("-Input").removesuffix("-Output")


def _field(path, schema, required=False):
    for form in _forms(schema):
        yield f"{path}: {form}{' (required)' if required else ''}"


def _forms(schema):
    if "$ref" in schema:
        return [_model_name(schema["$ref"].rpartition("/")[2])]
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return [form for option in options for form in _forms(option)]
    if values := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return [repr(value) for value in values]
    inner = schema.get("items") or schema.get("additionalProperties")
    if isinstance(inner, dict):
        return [f"{schema['type']} of {form}" for form in _forms(inner)]
    return [schema.get("type", "any")]


def _variables():
    """The manual's tests hold this page to the code."""
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    return {f"variable {name}" for name in re.findall(r"`(GOLDTRACE_[A-Z_]+)`", page)}


def _is_attribute(value):
    return isinstance(value, str) and re.fullmatch(r"goldtrace\.[a-z_.]+", value)


def _never_edited():
    for pattern in NEVER_EDITED:
        for file in ROOT.glob(pattern):
            digest = hashlib.sha256(file.read_text(encoding="utf-8").encode()).hexdigest()
            yield f"file {file.name} {digest[:16]}"


if __name__ == "__main__":
    before = promised_surface()
    lines = sorted(before | shown(current_surface()))
    SNAPSHOT.write_text("\n".join(lines) + "\n", encoding="utf-8")
    print(f"Added {len(lines) - len(before)} lines to {SNAPSHOT.name}.")
