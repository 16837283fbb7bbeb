"""Check that every tool is intercepted, and describe those that are."""

from collections.abc import Iterable
from typing import Any

from goldtrace._interception import MarkedFunction, namesakes, steps
from goldtrace_replay.worker import answers, identity
from goldtrace_replay.worker.matching import shape_of
from goldtrace_replay.worker.messages import ToolPlan, Trial, WorkerPlan
from goldtrace_replay.worker.project import Project
from goldtrace_schemas.errors import GoldtraceError


class ToolCoverage:
    def __init__(self, plan: WorkerPlan, project: Project) -> None:
        self._plan = plan
        self._project = project
        self._described: dict[str, int] = {}  # how many tools of each name
        self._trials: dict[str, Trial] = {}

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
            elif name not in self._plan.recorded_kinds:
                notes.append(f"The suite lists the tool `{name}`, which {self._plan.target} lacks.")
        return notes

    def _check_settings(self, step: MarkedFunction, tool: ToolPlan) -> None:
        if "live" in (tool.policy, tool.on_miss) and answers.writes(step, self._plan):
            raise GoldtraceError(
                f"tools.{step.name} cannot be live: it writes, so replay never runs it. "
                "Remove the setting, or use `policy: stub`."
            )
        shape = shape_of(step.function)
        unknown = [name for name in tool.match_on or [] if name not in shape.names]
        if unknown and not shape.takes_any_name:
            raise GoldtraceError(
                f"tools.{step.name}.match_on names {', '.join(unknown)}, "
                f"but its parameters are: {', '.join(shape.names) or 'none'}."
            )

    def check_intercepted(self, names: Iterable[str], source: str = "The recordings show") -> None:
        loose = [name for name in names if not self._is_handled(name)]
        if not loose:
            return
        known = self._project.definitions
        lines = "".join(
            f'\n    {name}: {{function: "{known[name].path if name in known else "module:name"}"'
            f"{', writes: true' if name in self._plan.recorded_writes else ''}}}"
            for name in loose
        )
        raise GoldtraceError(
            f"{source} {', '.join(f'`{name}`' for name in loose)}, which nothing intercepts in "
            f"{self._plan.target}, so replay would run it for real. Decorate it with "
            f"@goldtrace.tool, or say in the suite where it is:\n  tools:{lines}\n"
            "Add `writes: true` if it changes anything. If it may run, or no longer exists, "
            f"write `{loose[0]}: live` there."
        )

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
