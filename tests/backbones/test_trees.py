import pytest
import torch
from transformers import AutoModelForMaskedLM

from taskfit.backbones.branches import Branch
from taskfit.backbones.loading import load_encoder
from taskfit.backbones.trees import Tree, pack
from taskfit.generators.cloze import ClozeGenerator
from taskfit.generators.cloze_schema import ClozeSettings

TEXT = [0, *range(4, 20), 2]


@pytest.fixture(scope="module")
def generator(masked_backbone):
    return ClozeGenerator(ClozeSettings(), load_encoder(masked_backbone, "cpu"), 0)


@pytest.fixture(scope="module")
def blank(generator):
    return generator.encoder.tokenizer.mask_token_id


def test_a_blank_in_a_text_gets_the_pretrained_models_own_logit(masked_backbone, generator, blank):
    stem = [7, 8, blank, 2]
    model = AutoModelForMaskedLM.from_pretrained(masked_backbone)
    logits = model(torch.tensor([TEXT + stem])).logits[0, -2]
    yes, no = generator.encoder.tokenizer.convert_tokens_to_ids(["yes", "no"])
    found = generator(pack([Tree(TEXT + stem, [])], 40, blank))
    torch.testing.assert_close(found, (logits[yes] - logits[no])[None], atol=1e-5, rtol=0)


def test_a_blank_is_filled_alike_whatever_else_the_rows_hold(generator, blank):
    leaves = [[9, blank, 2], [10, 11, blank, 2]]
    branches = [Branch([5, 6], leaves), Branch([7, blank, 2], [])]
    other = Tree([0, 30, 2], branches[1:])
    together = generator(pack([other, Tree(TEXT, branches), other], 40, blank))
    alone = [other, *(Tree(TEXT, [Branch([5, 6], [leaf])]) for leaf in leaves)]
    alone += [Tree(TEXT, branches[1:]), other]
    expected = torch.cat([generator(pack([tree], 1, blank)) for tree in alone])
    torch.testing.assert_close(together, expected, atol=1e-5, rtol=0)
    assert len(set(expected.round(decimals=4).tolist())) == 4


def test_many_leaves_are_shared_out_in_order():
    branch = Branch([1, 2], [[n, n] for n in range(5)])
    pieces = branch.split(6)
    assert [len(piece) for piece in pieces] == [6, 6, 4]
    assert [leaf for piece in pieces for leaf in piece.leaves] == branch.leaves
