from dataclasses import replace

import numpy as np
import pytest

import rplab
from rplab.cache import digest
from rplab.data.loading import load_data
from rplab.experiments.benchmark.folders import folder_stream
from rplab.experiments.benchmark.named import STREAMS, Recipe, recipe_of
from rplab.experiments.benchmark.orders import lessons_of, orders_of
from rplab.experiments.benchmark.streams import SHARED, Flow, Side
from rplab.experiments.campaigns.default import cached_campaign
from rplab.simulations.attacks import ATTACKS


def stream_of(*paths, by=(), features="neutral"):
    return folder_stream(paths, load_data(paths, features), by, seed=0)


@pytest.fixture(scope="module")
def stream(tasks):
    return stream_of(tasks)


def test_each_folder_is_a_task_whose_runs_are_on_one_side(stream):
    assert stream.tasks == ["flood", "rank", "version"]
    assert len(set(zip(stream.recording, stream.side, strict=True))) == 15
    assert len(set(zip(stream.task, stream.side, strict=True))) == 9


def test_folders_that_are_named_keep_their_order(tasks):
    assert stream_of(tasks / "version", tasks / "flood").tasks == ["version", "flood"]


@pytest.mark.parametrize("flow", [None, Flow(batches=4, labelled=0.5)])
@pytest.mark.parametrize("scored", [Side.VALIDATION, Side.TEST])
def test_lessons_hold_no_row_twice_and_none_that_is_scored(stream, flow, scored):
    stream = replace(stream, flow=flow)
    lessons = lessons_of(stream, orders_of(stream, ["listed"], None, 0)[0], scored)
    rows, usable = np.concatenate(lessons), (stream.side < scored).sum()
    assert len(set(rows)) == len(rows) == pytest.approx(usable * (0.5 if flow else 1), rel=0.15)
    assert stream.side[rows].max() == scored - 1
    if flow and scored is Side.TEST:
        assert max(len(set(stream.task[lesson])) for lesson in lessons) > 1
        assert np.count_nonzero(np.diff(stream.task[rows])) > len(stream.tasks)


def test_benign_runs_serve_every_task_and_a_lone_table_is_split_by_row(tmp_path, write_run):
    for number, (name, column) in enumerate([("x/1", 0), ("y/1", 1), ("calm/1", None)]):
        write_run(tmp_path / f"{name}.csv", column, number)
    stream = stream_of(tmp_path)
    assert stream.tasks == ["x", "y"]
    for rows in (*stream.training_rows(Side.TEST), *stream.scored_rows(Side.TEST)):
        assert SHARED in stream.task[rows]
    assert "split at random" in stream.notes[-1]


def test_a_campaign_is_split_by_a_column_and_a_network_keeps_its_side(tmp_path):
    sweep = {"attack": ["hf", "daof"], "traffic.interval": [10, 5]}
    rplab.campaign({"seeds": 2, "nodes": 4, "duration": 90, "sweep": sweep}, tmp_path, jobs=1)
    stream = stream_of(tmp_path, by=["traffic.interval"], features="counts")
    assert stream.tasks == ["5", "10"]
    networks = np.array([one.network for one in stream.recordings])[stream.recording]
    assert len(set(zip(networks, stream.side, strict=True))) == len(set(networks))
    assert stream_of(tmp_path, features="counts").tasks == ["daof", "hf"]


def test_orders_are_shuffles_or_those_given(stream):
    orders = orders_of(stream, [], None, 0)
    assert len({one.seed for one in orders}) == 10
    assert len({one.tasks for one in orders}) > 3
    assert orders[:3] == orders_of(stream, [], 3, 0) != orders_of(stream, [], 3, 1)
    given = orders_of(stream, ["rank,version,flood", "listed"], 3, 0)
    assert [one.tasks[0] for one in given] == ["rank", "flood", "rank"]
    for wrong, cause in [("rank,flood", "once.*version"), ("toggle", "neither an order")]:
        with pytest.raises(rplab.RplabError, match=cause):
            orders_of(stream, [wrong], None, 0)


def test_too_little_data_is_refused(tasks, tmp_path):
    with pytest.raises(rplab.RplabError, match="has 1 task"):
        stream_of(tasks / "flood")
    rplab.simulate(attack="hf", nodes=4, duration=60, out=tmp_path / "x" / "run")
    rplab.simulate(attack="vn", nodes=4, duration=60, seed=2, out=tmp_path / "y" / "run")
    with pytest.raises(rplab.RplabError, match="'x' has 1 run, too few"):
        stream_of(tmp_path, features="counts")


PUBLISHED = {
    "attacks-v1": "3d78970b07fbce21a6c9",
    "domains-v1": "d6b51c68d02746f0da60",
    "variants-v1": "caa92b6421f7c67ceec0",
    "online-v1": "58b0959a37d4f52d3259",
}
"""A digest of each recipe's settings and of one run. If it changes, the version must."""


@pytest.mark.parametrize("name", STREAMS)
def test_a_named_stream_stays_as_it_was_published(name):
    recipe = Recipe(name)
    campaign = recipe.campaign()
    first = {**campaign["group"][0], "runs": 1, "sweep": {}}
    (run, *_) = cached_campaign({**campaign, "group": [first]}, name, jobs=1)
    settings = repr([campaign, recipe.values.get("flow")])
    assert digest(settings, run / "capture.pcap") == PUBLISHED[recipe.name]
    assert recipe_of(recipe.name, 1).groups().keys().isdisjoint(recipe.groups())


def test_the_recipes_are_what_they_say():
    attacks = {name for name in ATTACKS if not ATTACKS[name].needs_tsch}
    assert {own["attack"] for *_, own in Recipe("attacks").groups().values()} == attacks
    rates = {Side.TRAINING: set(), Side.VALIDATION: set(), Side.TEST: set()}
    for _, side, own in Recipe("variants").groups().values():
        attack = own["attack"]
        variants = own["vary"][attack]["rate"] if "vary" in own else [own[attack]]
        rates[side] |= {(attack, repr(one)) for one in variants}
    assert rates[Side.TEST].isdisjoint(rates[Side.TRAINING] | rates[Side.VALIDATION])
