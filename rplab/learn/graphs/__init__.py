"""Graph networks over flows: the group-sum convolution, EL-GNN and its graph baselines."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from rplab.registry import Registry

if TYPE_CHECKING:
    import torch

    from rplab.learn.strategies.base import Strategy

#: Each takes the number of features and a width, and returns a module that is called as (x, ends).
NETWORKS: "Registry[Callable[[int, int], torch.nn.Module]]" = Registry(
    "flow network",
    {
        "gcn": "rplab.learn.graphs.elgnn:Gcn",
        "skip-gcn": "rplab.learn.graphs.elgnn:SkipGcn",
        "mlp": "rplab.learn.graphs.elgnn:Mlp",
        "e-graphsage": "rplab.learn.graphs.baselines:EGraphSage",
        "e-resgat": "rplab.learn.graphs.baselines:EResGat",
        "fn-gnn": "rplab.learn.graphs.baselines:FnGnn",
    },
)

#: Strategies that need these networks. `strategies.STRATEGIES` work on them too, but for
#: generative replay, whose counterpart here is `moments`.
FLOW_STRATEGIES: "Registry[type[Strategy]]" = Registry(
    "flow strategy",
    {
        "moments": "rplab.learn.graphs.moments:MomentRehearsal",
        "spider": "rplab.learn.strategies.spider:Spider",
    },
)
