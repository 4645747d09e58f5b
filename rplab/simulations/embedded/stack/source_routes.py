"""The root's map of the DODAG in non-storing mode (RFC 6550, 9.7)."""

from rplab.simulations.embedded.stack.firmware import ROOT, ROUTE_LIFETIME


class SourceRoutes:
    """Each node's parent, as its last DAO gave it."""

    def __init__(self) -> None:
        self.parents: dict[int, int] = {}
        self.minutes_left: dict[int, int] = {}

    def path_to(self, node: int) -> list[int] | None:
        """Return the hops from the root's child down to `node`, unless one is unknown or loops."""
        path: list[int] = []
        while node != ROOT:
            if len(path) == len(self.parents) or node not in self.parents:
                return None
            path.append(node)
            node = self.parents[node]
        path.reverse()
        return path

    def update(self, child: int, parent: int) -> None:
        """Record a DAO. A parent that would cut off a reachable child is ignored."""
        self.minutes_left[child] = ROUTE_LIFETIME
        old_parent = None if self.path_to(child) is None else self.parents[child]
        self.parents[child] = parent
        if old_parent is not None and self.path_to(child) is None:
            self.parents[child] = old_parent

    def age_one_minute(self) -> None:
        """Forget the expired nodes that are no one's parent."""
        needed = set(self.parents.values())
        for node, minutes in list(self.minutes_left.items()):
            if minutes > 0:
                self.minutes_left[node] = minutes - 1
            elif node not in needed:
                del self.minutes_left[node], self.parents[node]
