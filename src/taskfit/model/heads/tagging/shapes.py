"""The tagger's inputs, weights and outputs, for a task that does not import torch."""

from functools import cache

from taskfit.generators.span_schema import TaggerShape
from taskfit.model.heads.tagging.places import PLACE, TRAITS
from taskfit.model.heads.tagging.tokens import LAYOUT_CODES
from taskfit.runtimes.needs import IDS, MASK, STATES, WIDTH, Network, Sizes

OUTPUTS = 3
START = 0
"""The output which says that a value starts at this token."""
CONTINUE = 1
"""The output which says that a value that has reached the token before takes this one too."""
INSIDE = 2
"""The output which says that this token is part of a value."""
MATCHES = 4
"""How many comparisons of a token with a description the tagger gets, beside the probes'."""
LOOKS = 4
"""The ways in which a token looks at others on the page. See `Surroundings`."""
LOOK_KEY = 16
LOOK_VALUE = 20
RELATIONS = 7

LAYOUT = "layout"
PLACES = "places"
FIELDS = "fields"
WORDS = "words"
"""In a shape, the number of fields, and of the tokens that their descriptions are padded to."""


def weight_shapes(shape: TaggerShape) -> dict[str, Sizes]:
    """Return the shapes of the `Tagger`'s weights and of the `FieldAdapters`, by saved name."""
    width, half = shape.width, shape.width // 2
    shapes: dict[str, Sizes] = {
        "tagger.layout_below.weight": (LAYOUT_CODES, WIDTH),
        "tagger.layout_above.weight": (LAYOUT_CODES, 2 * width),
        "tagger.down.weight": (2 * width, WIDTH),
        "tagger.down.bias": (2 * width,),
        "tagger.from_matches.weight": (width, shape.probes + MATCHES),
        "tagger.mix.weight": (width, width),
        "tagger.mix.bias": (width,),
        "tagger.from_whole.weight": (width, width),
        "tagger.out.weight": (width, width),
        "tagger.out.bias": (width,),
        "fields.gates": (FIELDS, width),
        "fields.shift": (FIELDS, width),
        "fields.head": (FIELDS, OUTPUTS, width + 1),
        "fields.probes": (FIELDS, shape.probes, WIDTH),
        "fields.keys": (FIELDS, WORDS, WIDTH),
        "fields.spellings": (FIELDS, WORDS, WIDTH),
        "fields.values": (FIELDS, WORDS, width),
        "fields.weights": (FIELDS, WORDS),
    }
    for lstm in ("tagger.forwards", "tagger.backwards"):
        shapes[f"{lstm}.weight_ih_l0"] = (4 * half, width)
        shapes[f"{lstm}.weight_hh_l0"] = (4 * half, half)
        shapes[f"{lstm}.bias_ih_l0"] = (4 * half,)
        shapes[f"{lstm}.bias_hh_l0"] = (4 * half,)
    if shape.sees_page:
        for name, sizes in _surroundings_shapes(width).items():
            shapes[f"tagger.surroundings.{name}"] = sizes
    return shapes


def _surroundings_shapes(width: int) -> dict[str, Sizes]:
    shapes: dict[str, Sizes] = {
        "below.weight": (WIDTH, TRAITS),
        "above.weight": (2 * width, TRAITS),
        "relations": (LOOKS, RELATIONS),
        "salience.weight": (LOOKS, TRAITS),
    }
    for layer in ("queries", "keys"):
        shapes[f"{layer}.weight"] = (LOOKS * LOOK_KEY, 2 * width)
        shapes[f"{layer}.bias"] = (LOOKS * LOOK_KEY,)
    for carrier in ("first", "second"):
        shapes[f"{carrier}.take.weight"] = (LOOKS * LOOK_VALUE, width)
        shapes[f"{carrier}.take.bias"] = (LOOKS * LOOK_VALUE,)
        shapes[f"{carrier}.give.weight"] = (width, LOOKS * LOOK_VALUE)
    return shapes


@cache
def tagger_network(shape: TaggerShape) -> Network:
    """Return the tagger as a runtime takes it. Its logits are [batch, fields, tokens, OUTPUTS]."""
    inputs: dict[str, Sizes] = {
        IDS: ("batch", "tokens"),
        MASK: ("batch", "tokens"),
        LAYOUT: ("batch", "tokens", 3),
        STATES: ("batch", "tokens", WIDTH),
        **weight_shapes(shape),
    }
    if shape.sees_page:
        inputs[PLACES] = ("batch", "tokens", PLACE)
    return Network(
        builder="taskfit.model.heads.tagging.tagger:build_network",
        inputs=tuple(inputs.items()),
        integers=(IDS, MASK, LAYOUT),
        outputs=("logits",),
    )
