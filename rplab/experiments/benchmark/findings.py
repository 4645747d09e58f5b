"""A benchmark's findings in words."""

from collections.abc import Iterator

from rplab.errors import counted, listed
from rplab.experiments.benchmark import ranking
from rplab.experiments.benchmark.methods import CLOCK, JOINT, WARM_START, Method
from rplab.experiments.benchmark.saved import Saved, span
from rplab.experiments.spans import signed
from rplab.learn.detectors import CONTROL


def findings(saved: Saved) -> Iterator[str]:
    """The best method, the groups, the controls, and what failed."""
    for method, cause in saved.summary["failures"].items():
        yield f"The method '{method}' failed, and isn't ranked. {cause.rstrip('.')}."
    if len(saved.learners):
        yield from _learners(saved)
    yield from _controls(saved)
    if saved.results.order.nunique() == 1:
        yield "With one order, the intervals leave out what another order or seed would change."


def _gap(saved: Saved, first: str, second: str) -> str:
    gap = saved.estimates[first] - saved.estimates[second]
    interval = span(gap.mean, gap.margin, least=-1)
    verdict = "real" if saved.is_real(first, second) else "not clear"
    if verdict != "real" and abs(gap.mean) > gap.margin:
        verdict += " among so many pairs"
    return f"{signed(gap.mean)} against {second} ({interval}; {verdict})"


def _learners(saved: Saved) -> Iterator[str]:
    learners = saved.learners
    name, best = learners.index[0], learners.iloc[0]
    text = (
        f"The best continual method is {name}, with a final F1 of {best.final_f1:.3f} "
        f"(95% interval: {span(best.final_f1, best.margin)}) and "
        f"{counted(round(best.stored_rows), 'stored row')}."
    )
    if best.memory_bytes > 0:
        text = f"{text[:-1]}, of {best.memory_bytes / 1000:,.0f} kB that it keeps in all."
    rivals = dict.fromkeys([Method(best.model, JOINT).name, *saved.joint.index[:1]])
    if gaps := [_gap(saved, name, one) for one in rivals if one in saved.estimates]:
        text += f" Its F1 is {', and '.join(gaps)}."
    yield text
    if len(learners) > 1:
        tied = [one for one in learners.index[1:] if not saved.is_real(name, one)]
        groups = ranking.groups({one: saved.estimates[one] for one in learners.index}, saved.pairs)
        yield (
            f"Ranked by themselves, the {len(learners)} continual methods fall into "
            f"{counted(max(groups.values()), 'group')}. "
            + (f"Not clearly below the best: {listed(tied, 6)}." if tied else "The best is alone.")
        )


def _controls(saved: Saved) -> Iterator[str]:
    board, clock = saved.board, Method(CLOCK, JOINT).name
    for name, joint in saved.joint.iloc[:1].iterrows():
        rivals = Method(CONTROL, JOINT).name, Method(joint.model, WARM_START).name
        gaps = [_gap(saved, str(name), one) for one in rivals if one in saved.estimates]
        yield (
            f"With all tasks at once, {name} scores {joint.final_f1:.3f}"
            + (f": {', and '.join(gaps)}." if gaps else ".")
        )
    text = f'Always answering "attack" scores {board.trivial_f1.iloc[0]:.3f}'
    if clock in board.index:
        others = board.drop(index=clock)
        above = others.index[others.final_f1 > board.final_f1[clock]]
        count = sum(saved.is_real(one, clock) for one in above)
        text += (
            f", and the clock alone {board.final_f1[clock]:.3f}. Clearly above the clock: "
            f"{count} of the {len(others)} other methods"
        )
    yield text + "."
