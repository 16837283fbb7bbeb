"""Check that every tool is intercepted, and describe those that are."""

import re
import sys
from collections.abc import Iterable
from typing import Any

from goldtrace_replay.worker import answers, identity, unmarked
from goldtrace_replay.worker.matching import shape_of
from goldtrace_replay.worker.messages import ToolPlan, Trial, WorkerPlan
from goldtrace_replay.worker.project import Project
from goldtrace_replay.worker.sdk import MarkedFunction, namesakes, steps
from goldtrace_schemas import mcp
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.requested import spellings


class ToolCoverage:
    def __init__(self, plan: WorkerPlan, project: Project) -> None:
        self._plan = plan
        self._project = project
        self._described: dict[str, int] = {}  # how many tools of each name
        self._trials: dict[str, Trial] = {}
        self._served = (
            {tool["name"] for each in plan.mcp_servers for tool in mcp.listed_tools(each.replies)}
            | set(mcp.READS)
            | plan.mcp_tools
        )

    def try_tools(self) -> None:
        """Run the trials whose findings `describe_new_steps` then reports."""
        from goldtrace_replay.worker.tool_trial import try_tools

        self._trials = try_tools(self._plan, self._project)

    def check_suite(self) -> list[str]:
        """Raises if a setting cannot do what it says. Returns notes on those that do nothing."""
        notes = []
        for name, tool in self._plan.tools.items():
            if named := [step for step in identity.all_steps() if name in identity.names_of(step)]:
                for step in named:
                    if identity.settings_of(step, self._plan) is tool:
                        self._check_settings(step, tool)
            elif name in self._project.definitions:
                self.check_intercepted([name], "The suite lists")
            elif name not in self._plan.recorded_kinds and not self._may_be_served(name):
                notes.append(f"The suite lists the tool `{name}`, which {self._plan.target} lacks.")
        return notes

    def _check_settings(self, step: MarkedFunction, tool: ToolPlan) -> None:
        if "live" in (tool.policy, tool.on_miss) and answers.writes(step, self._plan):
            raise GoldtraceError(answers.cannot_be_live(step))
        shape = shape_of(step.function)
        unknown = [name for name in tool.match_on or [] if name not in shape.names]
        if unknown and not shape.takes_any_name:
            raise GoldtraceError(
                f"tools.{step.name}.match_on names {', '.join(unknown)}, "
                f"but its parameters are: {', '.join(shape.names) or 'none'}."
            )

    def check_intercepted(self, names: Iterable[str], source: str = "The recordings show") -> None:
        if loose := [name for name in names if not self.may_be_requested(name)]:
            raise GoldtraceError(self.how_to_intercept(loose, source))

    def how_to_intercept(self, loose: list[str], source: str) -> str:
        known = self._project.definitions
        lines = "".join(
            f'\n    {name}: {{function: "{known[name].path if name in known else "module:name"}"'
            f"{', writes: true' if name in self._plan.recorded_writes else ''}}}"
            for name in loose
        )
        may_be_served = "mcp" in sys.modules and loose[0] not in known
        served = f" If an MCP server has it, write `{loose[0]}: recorded`." if may_be_served else ""
        return (
            f"{source} {', '.join(f'`{name}`' for name in loose)}, which nothing intercepts in "
            f"{self._plan.target}, so replay would run it for real. Decorate it with "
            f"@goldtrace.tool, or say in the suite where it is:\n  tools:{lines}\n"
            "Add `writes: true` if it changes anything. If it may run, acts on nothing, or no "
            f"longer exists, write `{loose[0]}: live` there.{served}"
        )

    def may_be_requested(self, name: str, is_forced: bool = False) -> bool:
        """Say whether the app may be told that the model asks for this tool.

        A tool that the model is forced to call, and that no function is named after, carries a
        structured answer.
        """
        if self._is_handled(name) or name in self._plan.harmless or self._is_served(name):
            return True
        if name in self._project.definitions:
            return False
        # An MCP tool is intercepted once its session opens, which may be after the model asks.
        is_vouched_for = self._plan.tools.get(name, ToolPlan()).policy == "recorded"
        return is_forced or unmarked.is_schema(name) or (is_vouched_for and "mcp" in sys.modules)

    def _is_served(self, name: str) -> bool:
        """A framework may put a server's name before a tool's, and replace some of its signs."""
        served = self._served | {s.name for s in identity.all_steps() if mcp.is_path(s.path)}
        if name in served or name in self._project.definitions:
            return name in served
        plain = {re.sub(r"[^\w-]", "_", each) for each in served}
        return not plain.isdisjoint(spellings(name))

    def _may_be_served(self, name: str) -> bool:
        return name.rpartition(".")[2] in self._served or "mcp" in sys.modules

    def _is_handled(self, name: str) -> bool:
        if name in steps or self._plan.tools.get(name, ToolPlan()).policy == "live":
            return True
        # A decorator that has yet to run: in a function, or in a module that one imports.
        definition = self._project.definitions.get(name)
        return definition is not None and definition.decorated

    def describe_new_steps(self) -> dict[str, dict[str, Any]]:
        """Give the fields of a `StepInfo` for each name that has gained a tool."""
        counts = {name: len(tools) for name, tools in namesakes.copy().items()}
        new = [name for name, count in counts.items() if self._described.get(name) != count]
        self._described = counts
        return {name: self._describe(list(namesakes[name].values())) for name in new}

    def _describe(self, tools: list[MarkedFunction]) -> dict[str, Any]:
        step = tools[-1]
        labels = map(identity.label_of, tools)
        trials = {label: self._trials[label] for label in labels if label in self._trials}
        return {
            "kind": step.kind,
            "policy": answers.policy_of(step, self._plan),
            "writes": answers.writes(step, self._plan),
            "source_hashes": sorted({each.source_hash for each in tools if each.source_hash}),
            "reproduced": [label for label, trial in trials.items() if trial.reproduced],
            "differs": next(filter(None, (trial.differs for trial in trials.values())), None),
        }
