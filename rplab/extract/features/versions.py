"""Who announces a DODAG version that didn't come from the root (RFC 6550, section 8.2.2.1).

To hold a rank in a version, a node needs a parent in it. So its first announcer is unsupported
until another node advertises it with a lower rank. Versions are not compared by their order:
under attack the counter wraps within minutes, and stragglers then look newer than the root.
"""

import numpy as np
from numpy.typing import NDArray

from rplab.extract.features.batch import FrameBatch
from rplab.extract.features.pace import SIGN, Pace
from rplab.extract.features.rhythm import Rhythm
from rplab.extract.frames import BROADCAST, Kind, Records
from rplab.extract.kernels import kernel
from rplab.extract.state import Table, record_type

_FORGOTTEN_AFTER = 12  # other versions, when its number counts as new again
_EVIDENCE_SECONDS = 300.0
_NON_STORING = 1
# Honest announcements a second that look forged: if the sniffer hears all, and if it does not.
_HONEST_RATE, _MISTAKEN_RATE = 1e-5, 2e-3
_COPIES = 8  # that may follow an unsupported announcement and count as more of the same
_DOUBLED = 1.7  # a gap between DIOs this many times the last shows Trickle at work
_COPY_WEIGHT, _LEAD_WEIGHT = 0.5, 0.25  # of the latest DIO, in the running shares

_DODAG = record_type(
    versions="i8",  # how many have appeared
    heard=("i8", 256),  # by version: that count when it was last heard, or 0
    announcer=("i4", 256),  # who announced it first, or -1 once a lower rank has
    announcer_rank=("i4", 256),
    root_heard="?",
)
_NODE = record_type(
    led="f8",  # when it last made an unsupported announcement
    lead_share="f8",
    copy_share="f8",
    time="f8",  # of its last multicast DIO of finite rank
    gap="f8",  # since the one before
    version="i4",
    rank="i4",
    copies_left="i4",
    forged="?",  # that DIO counted as forged
    registered="?",  # it has sent a DAO since
)


class Versions:
    """The rhythm of a node's forged announcements, and how sure it is that they are forged.

    A node that truly moves to a new version chooses its parent and rank anew. One that announces
    a version with exactly its former rank has most likely copied its last DIO. For a node already
    under suspicion such a copy counts even if, somewhere else, the root has got there first,
    and so does any copy from a node that can't have joined the version.
    """

    def __init__(self) -> None:
        self._nodes = Table(_NODE, unset=["version"])
        self._dodags = Table(_DODAG)
        self._rhythm = Rhythm("version", first_gap=30.0)
        self._pace = Pace(slowest=0.02)

    def measure(self, batch: FrameBatch, out: Records) -> None:
        """Fill the columns of the batch's windows."""
        forgeries = np.zeros(len(batch.frames), np.bool_)
        nodes, dodags = self._nodes.holding(batch.nodes), self._dodags.holding(batch.dodags)
        _measure(batch, nodes, dodags, forgeries, out)
        self._rhythm.measure(batch, forgeries, out)
        signs = np.zeros(len(forgeries), SIGN)
        signs["honest_rate"][forgeries] = np.where(
            batch.context["lossy_sniffer"][forgeries], _MISTAKEN_RATE, _HONEST_RATE
        )
        out["version_odds"] = self._pace.measure(batch, signs, len(out))
        for name in ("version_leads", "version_copied"):
            out[name] *= out["version_ongoing"] > 0


@kernel
def _measure(
    batch: FrameBatch, nodes: Records, dodags: Records, forgeries: NDArray[np.bool_], out: Records
) -> None:
    for i in range(len(batch.frames)):
        frame, here, window = batch.frames[i], batch.context[i], batch.ends[i]
        if frame.src < 0:
            continue
        node = nodes[frame.src]
        if frame.kind == Kind.DAO and frame.target == frame.src:
            node.registered = True
        if frame.kind == Kind.DIO and here.claim >= 0:
            dodag, version = dodags[here.dodag], frame.version & 0xFF
            dodag.root_heard |= not here.non_root
            unheard = dodag.versions - dodag.heard[version]
            if dodag.heard[version] == 0 or unheard >= _FORGOTTEN_AFTER:
                # The version in force when the capture began needs no support.
                dodag.announcer[version] = frame.src if dodag.versions else -1
                dodag.versions += 1
            dodag.heard[version] = dodag.versions
            if dodag.announcer[version] == frame.src:
                dodag.announcer_rank[version] = frame.rank
            elif frame.rank < dodag.announcer_rank[version]:
                dodag.announcer[version] = -1
            unsupported = here.non_root and dodag.announcer[version] == frame.src

            if frame.dst == BROADCAST:
                if here.now - node.led > _EVIDENCE_SECONDS:
                    node.copies_left, node.lead_share, node.copy_share = 0, 0.0, 0.0
                copied, moved = frame.rank == node.rank, version != node.version
                # The root's own DIO may have been missed, and then only a copy can lead.
                root_audible = dodag.root_heard and not here.lossy_sniffer
                # An honest node's Trickle intervals double, and a forger's don't.
                gap = here.now - node.time
                steady = gap < _DOUBLED * node.gap
                repeated = copied and node.forged and (dodag.root_heard or steady)
                leads = unsupported and (repeated or (moved and (copied or root_audible)))
                # In non-storing mode a node registers anew before it advertises a new version.
                unregistered = frame.mode == _NON_STORING and here.non_root and not node.registered
                leads |= copied and moved and unregistered and not here.lossy_sniffer
                again = (copied and moved) or (repeated and not node.registered)
                forgeries[i] = leads or (again and node.copies_left > 0)
                if leads:
                    node.led, node.copies_left = here.now, _COPIES
                elif forgeries[i]:
                    node.copies_left -= 1
                if forgeries[i]:
                    node.copy_share += _COPY_WEIGHT * (copied - node.copy_share)
                node.lead_share += _LEAD_WEIGHT * (leads - node.lead_share)
                node.version, node.rank, node.time, node.gap = version, frame.rank, here.now, gap
                node.forged, node.registered = forgeries[i], False
        if window >= 0:
            out[window].version_leads = node.lead_share
            out[window].version_copied = node.copy_share
