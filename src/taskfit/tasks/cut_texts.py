"""The warning that texts were longer than a task reads."""

from taskfit.backbones.tokenizing import Windows, WindowTokenizer


def find_cut_texts(tokenizer: WindowTokenizer, windows: Windows) -> set[int]:
    """Return the positions of the texts that reach the most tokens that are read."""
    special_tokens = len(tokenizer.encoder.frame)
    lengths: dict[int, int] = {}
    for position, tokens in zip(windows.owners.tolist(), windows.tokens, strict=True):
        lengths[position] = lengths.get(position, special_tokens) + len(tokens) - special_tokens
    return {position for position, length in lengths.items() if length >= tokenizer.reach}


def cut_text_warning(tokenizer: WindowTokenizer) -> str:
    """Return the warning for a `Prediction` whose text was cut."""
    warning = (
        f"Only the first {tokenizer.reach} tokens of a text are read, and {{count}} of the texts "
        "reach that."
    )
    if tokenizer.reach < tokenizer.encoder.longest:
        warning += " Fit again without max_length, to read them in windows."
    return warning
