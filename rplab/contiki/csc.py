"""Cooja's simulation files: read the user's mote types and topology, and write ours.

Both layouts are read. In the old one, motes follow the mote types and name theirs by identifier;
in the new one (Contiki-NG 4.9 on), each mote type holds its motes.
"""

import copy
import gzip
import math
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from rplab.errors import RplabError
from rplab.simulations.scenario import ROOT, Radio, Scenario

MAX_BYTES = 64 << 20  # 4,000 motes with their EEPROM contents take 8 MB
MAX_DEPTH = 50  # Cooja writes 7 levels

_PACKAGE = "org.contikios.cooja"
_SOURCE_TAGS = ("source", "contikiapp")
_PATH_TAGS = (*_SOURCE_TAGS, "firmware", "elf")
_RADIO_TAGS = {
    "tx_range": "transmitting_range",
    "interference_range": "interference_range",
    "tx_success": "success_ratio_tx",
    "rx_success": "success_ratio_rx",
}


@dataclass(frozen=True)
class Mote:
    """A mote of the user's file: its type, and its `interface_config` elements by class name."""

    mote_type: Element
    interfaces: dict[str, Element]


@dataclass(frozen=True)
class SimulationFile:
    """The user's .csc. Its mote types have absolute paths, and hold no motes."""

    path: Path
    motes: dict[int, Mote]
    medium: Element | None
    plugins: frozenset[str]

    def motes_for(self, nodes: int) -> list[Mote]:
        """Return what nodes 1 to `nodes` run, or refuse a mote type that can't be attacked.

        Each runs the mote with its ID, or else one of the commonest type apart from the root.
        """
        others = [mote for number, mote in self.motes.items() if number != ROOT]
        counts = Counter(mote.mote_type for mote in others)
        spare = max(others, key=lambda mote: counts[mote.mote_type])
        motes = [self.motes.get(node, spare) for node in range(1, nodes + 1)]
        for mote_type in dict.fromkeys(mote.mote_type for mote in motes):
            _require_cooja_mote(mote_type, self.path)
        return motes

    def sources(self) -> list[Path]:
        """Return the firmware's source files."""
        elements = (child for mote in self.motes.values() for child in mote.mote_type)
        return sorted({Path(child.text or "") for child in elements if child.tag in _SOURCE_TAGS})

    def topology(self) -> dict[str, Any]:
        """Return the file's `positions` and `radio`, as a scenario's settings."""
        if sorted(self.motes) != list(range(1, len(self.motes) + 1)):
            raise RplabError(
                f"{self.path}: to keep its topology, its motes must have the IDs 1 to "
                f"{len(self.motes)}"
            )
        if "Mobility" in self.plugins:
            raise RplabError(f"{self.path}: its motes move, and a scenario's stand still")
        places = [self._position(node) for node in sorted(self.motes)]
        if len({z for _, _, z in places}) > 1:
            raise RplabError(f"{self.path}: its motes differ in height, and scenarios are flat")
        if self.medium is None or _class_name(self.medium) != "UDGM":
            medium = "missing" if self.medium is None else _class_name(self.medium)
            raise RplabError(f"{self.path}: its radio medium is {medium}, and scenarios use UDGM")
        texts = {name: self.medium.findtext(tag) for name, tag in _RADIO_TAGS.items()}
        radio = {name: self._number(text) for name, text in texts.items() if text is not None}
        Radio.parse(radio, f"{self.path}: radio")
        return {"positions": [[x, y] for x, y, _ in places], "radio": radio}

    def _position(self, node: int) -> list[float]:
        position = self.motes[node].interfaces.get("Position")
        if position is None:
            raise RplabError(f"{self.path}: mote {node} has no position")
        compact = position.find("pos")
        texts = {axis.tag: axis.text for axis in position} if compact is None else compact.attrib
        return [self._number(texts.get(axis) or "0") for axis in "xyz"]

    def _number(self, text: str) -> float:
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise RplabError(f"{self.path}: {text.strip()!r:.40} isn't a number")
        return number


def read_csc(path: Path, checkout: Path) -> SimulationFile:
    """Read a .csc or .csc.gz, in which `[CONTIKI_DIR]` stands for `checkout`."""
    root = _parse(path)
    simulation = root.find("simulation")
    if simulation is None:
        raise RplabError(f"{path} isn't a Cooja simulation file: it has no <simulation>")

    placed: list[tuple[Element, Element]] = []
    by_identifier = {}
    for mote_type in simulation.findall("motetype"):
        _make_paths_absolute(mote_type, path.resolve().parent, checkout)
        by_identifier[(mote_type.findtext("identifier") or "").strip()] = mote_type
        placed += [(mote, mote_type) for mote in mote_type.findall("mote")]
        mote_type[:] = [child for child in mote_type if child.tag != "mote"]
    for mote in simulation.findall("mote"):
        identifier = (mote.findtext("motetype_identifier") or "").strip()
        if not identifier or identifier not in by_identifier:
            raise RplabError(f"{path}: a mote has the unknown mote type {identifier!r}")
        placed.append((mote, by_identifier[identifier]))

    motes = {}
    for mote, mote_type in placed:
        text = (mote.findtext("interface_config/id") or "").strip()
        if not text.isdecimal() or len(text) > 5:
            raise RplabError(f"{path}: a mote's ID is {text!r:.40}, not a number up to 65535")
        if int(text) in motes:
            raise RplabError(f"{path}: two motes have the ID {text}")
        configs = {_class_name(config): config for config in mote.findall("interface_config")}
        motes[int(text)] = Mote(mote_type, configs)
    if ROOT not in motes or len(motes) < 2:
        raise RplabError(f"{path} needs a mote with ID {ROOT}, the root, and at least one other")
    plugins = frozenset(map(_class_name, root.findall("plugin")))
    return SimulationFile(path, motes, simulation.find("radiomedium"), plugins)


def write_csc(path: Path, scenario: Scenario, template: SimulationFile, script: str) -> None:
    """Write `scenario` with the template's mote types, and `script` as the only plugin."""
    root = Element("simconf", version="2022112801")
    simulation = SubElement(root, "simulation")
    _add(simulation, "title", "rplab")
    _add(simulation, "randomseed", scenario.seed)
    _add(simulation, "motedelay_us", 1_000_000)
    medium = _add(simulation, "radiomedium", f"{_PACKAGE}.radiomediums.UDGM")
    for name, tag in _RADIO_TAGS.items():
        _add(medium, tag, getattr(scenario.radio, name))

    written: dict[Element, Element] = {}
    for node, mote in enumerate(template.motes_for(scenario.nodes), start=1):
        if mote.mote_type not in written:
            written[mote.mote_type] = copy.deepcopy(mote.mote_type)
            simulation.append(written[mote.mote_type])
        written[mote.mote_type].append(_mote_element(mote, node, scenario.positions[node - 1]))

    plugin = _add(root, "plugin", f"{_PACKAGE}.plugins.ScriptRunner")
    config = SubElement(plugin, "plugin_config")
    _add(config, "script", script)
    _add(config, "active", "true")
    ElementTree.ElementTree(root).write(path, encoding="UTF-8", xml_declaration=True)


def _mote_element(mote: Mote, node: int, place: tuple[float, float]) -> Element:
    element = Element("mote")
    position = _add(element, "interface_config", f"{_PACKAGE}.interfaces.Position")
    for axis, value in zip("xyz", (*place, 0.0), strict=True):
        _add(position, axis, value)
    mote_id = _add(element, "interface_config", f"{_PACKAGE}.contikimote.interfaces.ContikiMoteID")
    _add(mote_id, "id", node)
    replaced = ("Position", "ContikiMoteID")
    element.extend([config for name, config in mote.interfaces.items() if name not in replaced])
    return element


def _add(parent: Element, tag: str, value: object) -> Element:
    child = SubElement(parent, tag)
    child.text = str(value)
    return child


def _class_name(element: Element) -> str:
    """Cooja names a Java class in an element's leading text."""
    return (element.text or "").strip().rpartition(".")[2]


def _parse(path: Path) -> Element:
    if not path.is_file():
        raise RplabError(f"there is no simulation file {path}")
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise RplabError(f"{path} is larger than {MAX_BYTES >> 20} MB")
        root = ElementTree.fromstring(content.lstrip())
    except (SyntaxError, ValueError, LookupError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise RplabError(f"{path} isn't a Cooja simulation file: {error}") from error
    if root.find("/".join("*" * MAX_DEPTH)) is not None:
        raise RplabError(f"{path} is nested more than {MAX_DEPTH} levels deep")
    return root


def _make_paths_absolute(mote_type: Element, folder: Path, checkout: Path) -> None:
    places = {
        "[CONFIG_DIR]": folder,
        "[CONTIKI_DIR]": checkout,
        "[COOJA_DIR]": checkout / "tools/cooja",
        "[APPS_DIR]": checkout / "tools/cooja/apps",
    }
    for child in mote_type:
        if child.tag in _PATH_TAGS:
            text = (child.text or "").strip()
            first, _, rest = text.partition("/")
            path = places[first] / rest.lstrip("/") if first in places else folder / text
            child.text = str(path.resolve())


def _require_cooja_mote(mote_type: Element, path: Path) -> None:
    name = (mote_type.findtext("description") or "").strip() or _class_name(mote_type)
    if _class_name(mote_type) != "ContikiMoteType":
        raise RplabError(
            f"{path}: the mote type {name!r} is a {_class_name(mote_type)}, whose radio rplab "
            "can't reach: use Cooja motes (ContikiMoteType) for this firmware"
        )
    interfaces = [_class_name(element) for element in mote_type.findall("moteinterface")]
    if interfaces and "ContikiRadio" not in interfaces:
        raise RplabError(f"{path}: the mote type {name!r} has no ContikiRadio interface")
