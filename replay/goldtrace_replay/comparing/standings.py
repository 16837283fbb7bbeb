"""Which of several runs to take, and how sure that choice is."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from goldtrace_replay.candidates.fingerprints import changed_parts
from goldtrace_replay.comparing.contrast import TELLING_GAP, Contrast, contrast, level_for
from goldtrace_replay.comparing.figures import STOPPED_EARLY, Figures, figures_of
from goldtrace_replay.gate.verdicts import exit_code
from goldtrace_replay.reports.wording import against, rule_row, sets_variables, verdict_word
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.run import Preference, Run, VersionInfo
from goldtrace_schemas.wording import amount, counted, first_few

# A candidate's attempts share a turn, and so whatever slowed the machine or the provider then.
_LATENCY_MARGIN = 0.1
_LATENCY_SLACK_MS = 10


@dataclass(frozen=True, eq=False)
class Standing:
    name: str
    run: Run
    figures: Figures
    exit_code: int  # what `goldtrace replay` would have given

    @property
    def passes(self) -> bool:
        return self.exit_code == 0

    @property
    def verdict(self) -> str:
        return verdict_word(self.run)

    @property
    def stopped_early(self) -> bool:
        return any(rule.name == STOPPED_EARLY for rule in self.run.rules)

    def reasons(self) -> list[str]:
        """Say why it is no plain PASS. Beside a block, the lesser findings are left to its run."""
        rules = [rule for rule in self.run.rules if rule.verdict != "pass"]
        if self.run.verdict == "block":
            rules = [r for r in rules if r.verdict == "block" or r.name == STOPPED_EARLY]
        return [f"{row.name}: {row.explanation}" for row in map(rule_row, rules)]


class Standings:
    def __init__(
        self, runs: Sequence[Run], prefer: Preference = "cheapest", fail_on: str = "block"
    ) -> None:
        if len({(run.dataset_hash, frozenset(c.id for c in run.cases)) for run in runs}) != 1:
            raise GoldtraceError(
                "These runs were not made on the same cases, so they cannot be ranked. "
                "The changes between any two of them can still be shown."
            )
        self.prefer = prefer
        self.checks = [
            name
            for name, info in runs[0].evaluators.items()
            if all(
                name in r.evaluators and r.evaluators[name].version == info.version for r in runs
            )
        ]
        names = [run.entry.name if run.entry else run.candidate.reference for run in runs]
        self.all = [
            Standing(
                name if names.count(name) == 1 else f"{name} ({run.id})",
                run,
                figures_of(run, self.checks),
                exit_code(run.rules, fail_on=fail_on),
            )
            for name, run in zip(names, runs, strict=True)
        ]
        self._numeric = [c for c in self.checks if any(c in s.figures.means for s in self.all)]
        self.passing = [each for each in self.all if each.passes]
        self._level = level_for(len(runs))
        self._eligible = [each for each in self.passing if not self._is_rerun(each)]
        self.recommended = min(self._eligible, key=self._rank, default=None)

    @property
    def exit_code(self) -> int:
        return 0 if self.passing else max(each.exit_code for each in self.all)

    @cached_property
    def baseline(self) -> Figures | None:
        """Measure the baseline in the run that saw most of it."""
        seen = (figures_of(each.run, self.checks, "baseline") for each in self.all)
        fullest = max(seen, key=lambda figures: len(figures.quality.by_unit))
        baselines = [each.run.baseline for each in self.all]
        is_shared = len({each.reference if each else None for each in baselines}) == 1
        return fullest if fullest.quality.by_unit and is_shared else None

    def _is_rerun(self, standing: Standing) -> bool:
        """Say whether its variables, which may be misspelt, made no difference that shows."""
        run = standing.run
        if not sets_variables(run):
            return False
        plain = [(s.run.candidate, s.figures) for s in self.all if not sets_variables(s.run)]
        if run.baseline:
            plain.append((run.baseline, figures_of(run, self.checks, "baseline")))
        return any(
            _look_alike(run.candidate, version) and not self._differ(standing.figures, figures)
            for version, figures in plain
        )

    def _differ(self, ours: Figures, theirs: Figures) -> bool:
        """A variable may set what no fingerprint sees, such as a threshold or a cache."""
        found = [
            contrast(ours.quality, theirs.quality, self._level),
            contrast(ours.tokens, theirs.tokens, self._level),
            *(
                contrast(ours.means[name], theirs.means[name], self._level)
                for name in ours.means.keys() & theirs.means.keys()
            ),
        ]
        if self.prefer == "fastest":
            margin = _latency_margin(ours)
            found.append(contrast(ours.latency, theirs.latency, self._level, margin=margin))
        return any(each and each.is_real for each in found)

    def _rank(self, standing: Standing) -> tuple[float, ...]:
        """Lower is better. What is unknown comes last, so an unknown price is never the lowest."""
        figures = standing.figures
        cost, tokens, latency = (
            math.inf if each.value is None else round(each.value, 12)
            for each in (figures.cost, figures.tokens, figures.latency)
        )
        price = cost, tokens if cost == math.inf else 0
        # A number fails no attempt, so the means decide between equal pass rates.
        means = (figures.means.get(name) for name in self._numeric)
        quality = [-round(figures.quality.value or 0, 12)]
        quality += [-round(each.value or 0, 12) if each else math.inf for each in means]
        warns = standing.run.verdict != "pass"
        if self.prefer == "fastest":
            return latency, *quality, warns
        return (*quality, *price, warns) if self.prefer == "best" else (*price, *quality, warns)

    def quality_of(self, first: Standing, second: Standing) -> Contrast | None:
        ours, theirs = first.figures.quality, second.figures.quality
        return contrast(ours, theirs, self._level, if_nil=TELLING_GAP)

    @cached_property
    def pairs(self) -> list[tuple[Standing, Standing, Contrast]]:
        """Give every two that were not stopped, the one with the higher pass rate first."""
        ranked = [each for each in self.all if not each.stopped_early]
        pairs = []
        for place, first in enumerate(ranked):
            for second in ranked[place + 1 :]:
                if found := self.quality_of(first, second):
                    turned = Contrast(-found.gap, found.is_real, found.more_units)
                    pairs.append(
                        (first, second, found) if found.gap >= 0 else (second, first, turned)
                    )
        return pairs

    @cached_property
    def clear_winner(self) -> Standing | None:
        """Give the passing candidate that is better than every other beyond chance, if one is."""

        def beats(ours: Standing, theirs: Standing) -> bool:
            found = self.quality_of(ours, theirs)
            return bool(found and found.is_real and found.gap > 0)

        for ours in self.passing if len(self.all) > 1 else ():
            if all(beats(ours, theirs) for theirs in self.all if theirs is not ours):
                return ours
        return None

    def subject(self) -> str:
        run = self.all[0].run
        cases = counted(len(run.cases), "case")
        baselines = {against(each.run) for each in self.all}
        baseline = baselines.pop() if len(baselines) == 1 else "against different baselines"
        return f"{counted(len(self.all), 'candidate')} on {cases} of {run.dataset}, {baseline}"

    def notes(self) -> list[str]:
        """Give the runs' own notes, each once, and say whose it is unless all have it."""
        owners: dict[str, list[str]] = {}
        for each in self.all:
            for note in each.run.notes:
                owners.setdefault(note, []).append(each.name)
        return [
            note if len(names) == len(self.all) else f"{first_few(names)}: {note}"
            for note, names in owners.items()
        ]

    def headline(self) -> str:
        if not self.passing:
            return "No candidate passes, so none is recommended."
        if not (chosen := self.recommended):
            return "No candidate that passes made a difference, so none is recommended."
        apart = ", reruns aside" if len(self._eligible) < len(self.passing) else ""
        if len(self._eligible) == 1:
            return f"Recommended: {chosen.name}, the only one that passes{apart}."
        among = f"of the {len(self._eligible)} that pass{apart}"
        if self.prefer == "best":
            then = f", and then mean `{self._numeric[0]}`," if self._numeric else ""
            return f"Recommended: {chosen.name}, with the highest pass rate{then} {among}."
        if self.prefer == "cheapest" and chosen.figures.cost.value is None:
            known = chosen.figures.tokens.value is not None
            basis = "the fewest tokens" if known else "the highest pass rate"
            return f"Recommended: {chosen.name}, with {basis} {among}, as no cost is known."
        return f"Recommended: {chosen.name}, the {self.prefer} {among}."

    def findings(self) -> list[str]:
        """Say how the recommended candidate stands to each other, and what to be wary of."""
        chosen = self.recommended
        rated = [each for each in self.all if not each.stopped_early]
        leader = chosen or max(rated, key=lambda s: s.figures.quality.value or 0, default=None)
        pairs = [pair for pair in self.pairs if leader in pair[:2]]
        subject = "pass rate" if self._numeric else "quality"
        lines = [_quality_sentence(*pair, subject) for pair in pairs]
        lines += [line for first, second, _ in pairs for line in self._on_means(first, second)]
        if self.clear_winner and len(self.all) > 2:
            lines.append(f"{self.clear_winner.name} is better than all the others.")
        if chosen:
            lines += self._near_ties(chosen)
        if len(self.passing) > 2 and self.pairs:
            lines.append(
                f"Even if the {len(self.passing)} that pass were equal, one would lead by luck. "
                "What is said of their differences allows for that."
            )
        return [*lines, *self._look_alikes(), *self._cautions()]

    def _on_means(self, first: Standing, second: Standing) -> Iterator[str]:
        for name in self._numeric:
            ours, theirs = first.figures.means.get(name), second.figures.means.get(name)
            found = ours and theirs and contrast(ours, theirs, self._level / len(self._numeric))
            if found and found.is_real:
                ahead, behind = (first, second) if found.gap > 0 else (second, first)
                gap = amount(abs(found.gap), "score")
                yield f"{ahead.name} has a higher mean `{name}` than {behind.name}, by {gap}."
            elif found:
                yield f"{first.name} and {second.name} cannot be told apart on `{name}`."

    def _near_ties(self, chosen: Standing) -> Iterator[str]:
        if self.prefer == "best":
            return
        subject = "cost" if self.prefer == "cheapest" else "latency"
        ours = getattr(chosen.figures, subject)
        margin = _latency_margin(chosen.figures) if subject == "latency" else 0
        for rival in self._eligible:
            found = contrast(ours, getattr(rival.figures, subject), self._level, margin=margin)
            if rival is not chosen and found and not found.is_real:
                more = f"; {_more(found)} would tell" if found.more_units else ""
                yield f"{chosen.name} and {rival.name} cannot be told apart on {subject}{more}."

    def _look_alikes(self) -> Iterator[str]:
        """A variable that the app never reads makes a candidate that only seems to be new."""
        earlier: dict[str, VersionInfo] = {}
        for each in sorted(self.all, key=lambda each: sets_variables(each.run)):
            ours = each.run.candidate
            is_left_out = each.passes and each not in self._eligible
            outcome = ", so it counts as a rerun and is not recommended" if is_left_out else ""
            for name, theirs in {"the baseline": each.run.baseline, **earlier}.items():
                if theirs and _look_alike(ours, theirs):
                    yield (
                        f"{each.name} ran the same code, prompt and model as {name}{outcome}. "
                        "If a variable should set them apart, check that the app reads it."
                    )
                    break
            earlier[each.name] = ours

    def _cautions(self) -> Iterator[str]:
        unpriced = [each.name for each in self.passing if each.figures.cost.value is None]
        if unpriced and self.prefer == "cheapest" and len(self.passing) > 1:
            yield (
                f"The cost of {first_few(unpriced)} is unknown, and so never counts as the lowest. "
                "GOLDTRACE_PRICES gives a model a price."
            )
        if undecided := [each.name for each in self.all if each.exit_code == 3]:
            yield f"The gate could not decide on {first_few(undecided)}, which may yet pass."
        names = {rule.name for each in self.all for rule in each.run.rules}
        others = {name for each in self.all for name in each.run.evaluators} - set(self.checks)
        if left_out := sorted(others & names):
            yield (
                f"Not every candidate was scored alike by {first_few(left_out)}, which counts in "
                "the verdicts but not in the overall pass rate."
            )


def _look_alike(ours: VersionInfo, theirs: VersionInfo) -> bool:
    is_same = bool(ours.fingerprint) and ours.fingerprint == theirs.fingerprint
    return is_same and not changed_parts(ours, theirs)


def _latency_margin(figures: Figures) -> float:
    return max(_LATENCY_SLACK_MS, _LATENCY_MARGIN * (figures.latency.value or 0))


def _more(found: Contrast) -> str:
    return f"about {counted(found.more_units or 0, 'more case')}"


def _quality_sentence(ahead: Standing, behind: Standing, found: Contrast, subject: str) -> str:
    # The test counts each conversation once, and the table each attempt. The reader is given
    # the table's gap, unless the two disagree about who leads.
    in_table = (ahead.figures.quality.value or 0) - (behind.figures.quality.value or 0)
    points = amount(in_table if in_table > 0 else found.gap, "rate").removesuffix("%")
    gap = f"{points} point{'' if points == '1' else 's'}"
    gap += "" if in_table > 0 else " (counting each conversation once)"
    if found.is_real:
        return f"{ahead.name} is better than {behind.name}, by {gap}."
    opening = f"{ahead.name} and {behind.name} cannot be told apart on {subject}"
    if found.gap <= TELLING_GAP / 10:
        return f"{opening}; {_more(found)} would show a gap of {TELLING_GAP * 100:g} points."
    return f"{opening}; if the first's lead of {gap} is real, {_more(found)} would show it."
