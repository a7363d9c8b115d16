"""What a saved file says of its backbone, readable without torch."""

from taskfit.schema import Record


class BackboneId(Record):
    """A Hub id with its commit, or an absolute folder with none, and a digest of the files."""

    name: str
    revision: str | None
    fingerprint: str
