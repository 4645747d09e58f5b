"""The simulated network, from the radio medium up to RPL. mypyc compiles these modules.

Python prefers a compiled module to its source, however old. So the compiled library is named
after the source that it was built from, and without that library this package imports source only.
`RPLAB_INTERPRET=1` does the same. Either way the engine writes the same bytes.
"""

import hashlib
import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES, FileFinder, SourceFileLoader
from pathlib import Path

FOLDER = Path(__file__).parent
SOURCES = sorted(path for path in FOLDER.glob("*.py") if path.stem != "__init__")
LIBRARY = "_built_" + hashlib.sha256(b"".join(map(Path.read_bytes, SOURCES))).hexdigest()[:12]

COMPILED = os.environ.get("RPLAB_INTERPRET") != "1" and all(
    (FOLDER / (name + EXTENSION_SUFFIXES[0])).is_file()
    for name in [f"{LIBRARY}__mypyc", *(path.stem for path in SOURCES)]
)

if not COMPILED:
    sys.path_importer_cache[str(FOLDER)] = FileFinder(str(FOLDER), (SourceFileLoader, [".py"]))
