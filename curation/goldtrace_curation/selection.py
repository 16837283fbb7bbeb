"""Which reviewed traces a dataset takes, and how a promotion may change that."""

from collections.abc import Collection, Sequence

from goldtrace_schemas.api.datasets import ANY_WORKFLOW, Selection
from goldtrace_schemas.errors import GoldtraceError


class WorkflowNeededError(GoldtraceError):
    """A person has to choose the workflows. `choices` are those that have reviewed traces."""

    def __init__(self, problem: str, choices: Sequence[str]) -> None:
        super().__init__(f"{problem} On the command line, give --workflow NAME for each.")
        self.problem = problem  # for a page, which offers the choices itself
        self.choices = list(choices)


def next_selection(
    kept: Selection,
    asked: Selection,
    waiting: Collection[tuple[str, Collection[str]]],
    *,
    is_empty: bool,
) -> Selection:
    """Fills in what was not asked. `waiting` has the workflow and the tags of each waiting trace.

    Only a dataset with no cases adopts a workflow unasked, and only if there is no other.
    """
    tag = kept.tag if asked.tag is None else asked.tag.strip() or None
    workflows = list(dict.fromkeys(asked.workflows or kept.workflows))
    choices = sorted({workflow for workflow, tags in waiting if not tag or tag in tags})
    drops_some = set(kept.workflows) - set(workflows)
    if drops_some and not is_empty and ANY_WORKFLOW not in [*workflows, *kept.workflows]:
        raise WorkflowNeededError(
            f"This dataset holds traces of {name_workflows(kept.workflows)}. Promote into another "
            "name, or choose every workflow, the old ones too, to mix them.",
            sorted({*choices, *kept.workflows}),
        )
    if workflows or not choices:
        return Selection(workflows=workflows, tag=tag)
    if is_empty and len(choices) == 1:
        return Selection(workflows=choices, tag=tag)
    unknown = "" if is_empty else "This dataset does not say yet which workflow it is for. "
    raise WorkflowNeededError(
        f"{unknown}The reviewed traces come from {name_workflows(choices)}. "
        "Choose the workflow to promote, or '*' for all.",
        choices,
    )


def name_selection(selection: Selection) -> str:
    tagged = f" with the tag {selection.tag}" if selection.tag else ""
    return name_workflows(selection.workflows) + tagged


def name_workflows(workflows: Sequence[str]) -> str:
    if not workflows or ANY_WORKFLOW in workflows:
        return "any workflow"
    return f"the workflow{'s' * (len(workflows) > 1)} {', '.join(map(repr, workflows))}"
