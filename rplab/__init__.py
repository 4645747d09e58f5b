"""A testbed for intrusion detection in RPL networks.

Each command is a function of its own name, with its options as keywords. A name's module loads
when the name is first used, so this import is instant.
"""

TYPE_CHECKING = False  # as `typing` has it, which takes longer to load than all the rest
if TYPE_CHECKING:
    from rplab.cli import main as main
    from rplab.data.samples import Samples as Samples
    from rplab.errors import RplabError as RplabError
    from rplab.experiments.benchmark.study import benchmark as benchmark
    from rplab.experiments.campaigns.runner import run_campaign
    from rplab.experiments.cil.study import cil_eval as cil_eval
    from rplab.experiments.doctor import examine
    from rplab.experiments.evaluation.study import evaluate as evaluate
    from rplab.experiments.extraction import extract as _extract
    from rplab.experiments.extraction import read_frames as read_frames
    from rplab.experiments.extraction import read_windows as read_windows
    from rplab.experiments.flows import convert_flows
    from rplab.experiments.flows import read_flows as read_flows
    from rplab.experiments.gnn.study import gnn_eval as gnn_eval
    from rplab.experiments.inspection import inspect as inspect
    from rplab.experiments.loop.detection import detect as detect
    from rplab.experiments.loop.discovery import discover as discover
    from rplab.experiments.loop.training import train as train
    from rplab.experiments.loop.updating import history as history
    from rplab.experiments.loop.updating import rollback as rollback
    from rplab.experiments.loop.updating import update as update
    from rplab.experiments.reports import redraw
    from rplab.experiments.simulation import simulate as simulate
    from rplab.experiments.transfer.study import transfer_study
    from rplab.extract.features import FEATURES as FEATURES
    from rplab.extract.features import Feature as Feature
    from rplab.extract.labels import save_labels as save_labels
    from rplab.learn.detectors import DETECTORS as DETECTORS
    from rplab.learn.detectors.base import Detector as Detector
    from rplab.learn.detectors.boosting import BoostedDetector as BoostedDetector
    from rplab.learn.detectors.neural import NeuralDetector as NeuralDetector
    from rplab.learn.strategies import STRATEGIES as STRATEGIES
    from rplab.learn.strategies.base import Strategy as Strategy
    from rplab.learn.torch_network import TorchNetwork as TorchNetwork
    from rplab.simulations.attacks import ATTACKS as ATTACKS
    from rplab.simulations.attacks import Attack as Attack
    from rplab.simulations.attacks import actions as actions

    campaign, doctor, extract_to = run_campaign, examine, _extract
    flows, report, transfer_eval = convert_flows, redraw, transfer_study

__version__ = "0.2.0"

_API = {
    "simulate": "experiments.simulation:simulate",
    "campaign": "experiments.campaigns.runner:run_campaign",
    "extract_to": "experiments.extraction:extract",
    "inspect": "experiments.inspection:inspect",
    "evaluate": "experiments.evaluation.study:evaluate",
    "benchmark": "experiments.benchmark.study:benchmark",
    "cil_eval": "experiments.cil.study:cil_eval",
    "train": "experiments.loop.training:train",
    "detect": "experiments.loop.detection:detect",
    "discover": "experiments.loop.discovery:discover",
    "update": "experiments.loop.updating:update",
    "rollback": "experiments.loop.updating:rollback",
    "history": "experiments.loop.updating:history",
    "flows": "experiments.flows:convert_flows",
    "gnn_eval": "experiments.gnn.study:gnn_eval",
    "transfer_eval": "experiments.transfer.study:transfer_study",
    "report": "experiments.reports:redraw",
    "doctor": "experiments.doctor:examine",
    "main": "cli:main",
    "read_frames": "experiments.extraction:read_frames",
    "read_windows": "experiments.extraction:read_windows",
    "read_flows": "experiments.flows:read_flows",
    "save_labels": "extract.labels:save_labels",
    "ATTACKS": "simulations.attacks:ATTACKS",
    "Attack": "simulations.attacks:Attack",
    "actions": "simulations.attacks:actions",
    "FEATURES": "extract.features:FEATURES",
    "Feature": "extract.features:Feature",
    "DETECTORS": "learn.detectors:DETECTORS",
    "Detector": "learn.detectors.base:Detector",
    "BoostedDetector": "learn.detectors.boosting:BoostedDetector",
    "NeuralDetector": "learn.detectors.neural:NeuralDetector",
    "TorchNetwork": "learn.torch_network:TorchNetwork",
    "Samples": "data.samples:Samples",
    "STRATEGIES": "learn.strategies:STRATEGIES",
    "Strategy": "learn.strategies.base:Strategy",
    "RplabError": "errors:RplabError",
}
__all__ = list(_API)


def __dir__() -> list[str]:
    return sorted(_API)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _API:
            raise AttributeError(f"module 'rplab' has no attribute '{name}'")
        from pkgutil import resolve_name

        return resolve_name(f"rplab.{_API[name]}")
