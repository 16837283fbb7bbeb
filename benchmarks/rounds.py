"""Measuring systems by turns, since a shared machine's speed drifts within minutes."""

from statistics import median


def by_turns(systems, rounds, measure):
    """Print and return each system's figures, as a list of one value a round for each name."""
    figures = {system: {} for system in systems}
    for number in range(1, rounds + 1):
        for system in systems:
            found = measure(system)
            for name, value in found.items():
                figures[system].setdefault(name, []).append(value)
            print(f"Round {number} of {rounds}: {system} is done", flush=True)
    for system, found in figures.items():
        for name, values in found.items():
            show(system, values, name)
    return figures


def show_ratios(figures, name, ours, peers):
    """Each ratio is of two values from one round."""
    for system in ours:
        for peer in peers:
            if all(name in figures.get(each, {}) for each in (system, peer)):
                pairs = zip(figures[system][name], figures[peer][name], strict=True)
                show(system, [one / other for one, other in pairs], f"times {peer}: {name}")


def show(system, values, name):
    spread = f" ({min(values):,.2f} to {max(values):,.2f})" if len(values) > 1 else ""
    print(f"{system:<9}{median(values):>10,.2f}  {name}{spread}")
