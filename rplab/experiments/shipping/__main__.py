"""``python -m rplab.experiments.shipping [PART...]``, which ``make model`` runs."""

import sys

from rplab.experiments.shipping.building import rebuild
from rplab.experiments.shipping.recipes import RECIPES

if __name__ == "__main__":
    for name in sys.argv[1:] or RECIPES:
        print(rebuild(name))
