"""The graph over flows, given by who talks to whom. Its edges are never listed."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rplab.errors import RplabError

#: The columns of `flow_ends`. A socket is an address with a port.
SRC, DST, SRC_SOCKET, DST_SOCKET = range(4)

_PORTS = 2**16


def flow_ends(table: pd.DataFrame) -> NDArray[np.int64]:
    """Number each flow's source, destination, and the socket of each. Shape (flows, 4).

    Two flows are neighbours when they agree in the first column or in the second. The numbers
    say only which flows agree: networks never see them as values.
    """
    lacking = table.loc[table["src"].isna() | table["dst"].isna(), "layout"]
    if len(lacking):
        raise RplabError(
            f"Flows without addresses can't make a graph, and this has {len(lacking):,} "
            f"(layout {', '.join(lacking.unique())})."
        )
    hosts = pd.factorize(pd.concat([table["src"], table["dst"]]))[0].reshape(2, -1)
    ports = table[["src_port", "dst_port"]].to_numpy(dtype=np.int64, na_value=0).T
    sockets = pd.factorize((hosts * _PORTS + ports).ravel())[0].reshape(2, -1)
    return np.ascontiguousarray(np.concatenate([hosts, sockets]).T, dtype=np.int64)
