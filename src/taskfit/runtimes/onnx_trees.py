"""Reading trees in ONNX Runtime."""

from collections.abc import Mapping
from pathlib import Path
from typing import final

from taskfit.arrays import Array
from taskfit.backbones.trees import POSITION, TreeRows, attention_masks
from taskfit.runtimes.needs import IDS, STATES
from taskfit.runtimes.onnx import Session
from taskfit.runtimes.onnx_parts import BLANKS, POSITIONS

GRAPH_FILE = "trees.onnx"
REACH_FILE = "reach"
DENSE = "dense"


@final
class TreeSession:
    """The graph in a folder of the cache."""

    def __init__(self, folder: Path) -> None:
        self._session = Session(folder / GRAPH_FILE)
        self._reach = int((folder / REACH_FILE).read_bytes())

    def read_blanks(self, rows: TreeRows, dense: Array) -> Array:
        """Return the masked-word head's normalised hidden state at each blank, [blanks, width]."""
        masks: Mapping[str, Array] = attention_masks(rows.places, self._reach)
        places = {POSITIONS: rows.places[..., POSITION].copy(), BLANKS: rows.blanks}
        return self._session.run({IDS: rows.ids, DENSE: dense, **places, **masks}, [STATES])[0]
