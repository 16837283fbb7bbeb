"""A function's arguments as a trace's input, and an input as arguments again."""

import inspect
from collections.abc import AsyncIterable, Callable, Iterable
from inspect import Parameter
from types import SimpleNamespace
from typing import Any, get_args, get_origin, get_type_hints

from goldtrace._values import restore
from goldtrace_schemas.errors import GoldtraceError

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)

# Set on a decorated function, so that replay finds the names that its trace leaves out.
IGNORED = "_goldtrace_ignored"


class Parameters:
    """Defaults are not captured: replay must see the candidate's own, such as a new prompt."""

    def __init__(self, function: Callable[..., Any], ignore: Iterable[str] = ()) -> None:
        self._function = function
        try:
            self.signature = inspect.signature(function)
        except ValueError:  # some functions written in C have none
            self.signature = inspect.signature(lambda *args, **kwargs: None)
        self._all = list(self.signature.parameters.values())
        receiver = [p.name for p in self._all[:1] if p.name in ("self", "cls")]
        self.ignored = frozenset([*ignore, *receiver, *getattr(function, IGNORED, ())])
        self._captured = [p for p in self._all if p.name not in self.ignored]
        self._positional = [p.name for p in self._all if p.kind in _POSITIONAL]
        self._rest = next((p.name for p in self._all if p.kind is p.VAR_POSITIONAL), None)
        self.keywords = next((p.name for p in self._all if p.kind is p.VAR_KEYWORD), None)
        alone = len(self._captured) == 1 and self._captured[0].name != self.keywords
        self._sole = self._captured[0] if alone else None

    def by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        named = dict(zip(self._positional, args, strict=False))
        if self._rest and len(args) > len(self._positional):
            named[self._rest] = args[len(self._positional) :]
        if self.keywords in self.ignored:
            kwargs = {name: kwargs[name] for name in kwargs if name in self.signature.parameters}
        named.update(kwargs)
        for name in self.ignored:
            named.pop(name, None)
        return named

    def to_input(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """One parameter's value, or an object by name."""
        named = self.by_name(args, kwargs)
        if (sole := self._sole) is None:
            return named
        return named.get(sole.name, () if sole.default is sole.empty else sole.default)

    def from_input(self, value: Any) -> tuple[list[Any], dict[str, Any]]:
        """The arguments to call the function with. Raises GoldtraceError if the input is unfit."""
        named = self._name_input(value)
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        by_position = self._rest in named
        for parameter in self._all:
            name = parameter.name
            if parameter.kind is parameter.VAR_KEYWORD:
                kwargs |= {key: restore(item, self.annotation(name)) for key, item in named.items()}
                named = {}
            elif parameter.kind is parameter.VAR_POSITIONAL:
                args += [restore(item, self.annotation(name)) for item in named.pop(name, ())]
            elif parameter.kind is parameter.POSITIONAL_ONLY or (
                by_position and parameter.kind in _POSITIONAL
            ):
                args.append(self._argument(parameter, named))
            elif name in named or parameter.default is parameter.empty:
                kwargs[name] = self._argument(parameter, named)
        if named:
            raise self._unfit(f"has no parameter named {', '.join(named)}, which the input gives")
        return args, kwargs

    def _name_input(self, value: Any) -> dict[str, Any]:
        if self._sole:
            return {self._sole.name: value}
        if isinstance(value, dict):
            return dict(value)
        if value is None:
            return {}
        required = [p for p in self._captured if p.default is p.empty and p.kind not in _VARIADIC]
        if len(required) != 1:
            raise self._unfit("needs an input that is an object, with a key for each parameter")
        return {required[0].name: value}

    def _argument(self, parameter: Parameter, named: dict[str, Any]) -> Any:
        name = parameter.name
        if name in named:
            return restore(named.pop(name), self.annotation(name))
        if parameter.default is not parameter.empty:
            return parameter.default
        if name in self.ignored:
            raise self._unfit(
                f"needs `{name}`, which traces leave out. "
                "Make the candidate a small function that supplies it"
            )
        raise self._unfit(f"needs `{name}`, which the input does not give")

    def _unfit(self, problem: str) -> GoldtraceError:
        names = ", ".join(self.signature.parameters)
        return GoldtraceError(f"{name_of(self._function)}({names}) {problem}.")

    def annotation(self, name: str) -> Any:
        """A parameter's type, or that of "return".

        Each is resolved alone, so that a name imported only for type checking spoils no other.
        """
        signature = self.signature
        written = (
            signature.return_annotation
            if name == "return"
            else signature.parameters[name].annotation
        )
        if written is signature.empty:
            return Any
        module = inspect.getmodule(self._function)
        names = getattr(inspect.unwrap(self._function), "__globals__", None)
        try:
            holder = SimpleNamespace(__annotations__={name: written})
            return get_type_hints(holder, names or vars(module), include_extras=True)[name]
        except Exception:
            return Any

    def yielded_annotation(self) -> Any:
        returned = self.annotation("return")
        origin = get_origin(returned)
        iterable = isinstance(origin, type) and issubclass(origin, (Iterable, AsyncIterable))
        return next(iter(get_args(returned)), Any) if iterable else Any


def name_of(function: Callable[..., Any]) -> str:
    named = getattr(function, "func", function)  # functools.partial
    return getattr(named, "__name__", type(named).__name__)
