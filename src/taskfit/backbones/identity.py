"""What a saved file says of its backbone, readable without torch."""

from taskfit.schema import Record, added_key


class BackboneId(Record):
    """Which backbone something was made with, and how it was read.

    The last three keys are written only when set. Their defaults are how a file without them was
    made, so that it keeps its answers.

    Attributes:
        name: A Hub id, or an absolute folder.
        revision: The Hub's commit; None for a folder.
        fingerprint: A digest of the weights, their configuration and `tokenizer.json`.
        tokenizer_digest: A digest of the tokenizer's other files. Only a folder has one, because
            a commit's files cannot change.
        prefix: What is put before each text because the model's card asks for it.
        dense_options: Whether the Dense layers have options beyond a size and an activation, and
            these are heeded.
    """

    name: str
    revision: str | None
    fingerprint: str
    tokenizer_digest: str | None = added_key(None)
    prefix: str = added_key("")
    dense_options: bool = added_key(False)
