"""Methods that learn from an episode's examples alone: those of AMAL's table 4, and P-tuning v2.

They use transformers and PEFT directly, and none of taskfit's adapters.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize, pad
from transformers import AutoModel, AutoTokenizer

from taskfit.backbones.families import FAMILIES
from taskfit.research import Backbone, Evidence, Learner, Prediction

PROMPT_TOKENS = 8


class Logistic(Learner):
    def __init__(self, backbone: Backbone, strength: float) -> None:
        super().__init__()
        self.backbone, self.strength = backbone, strength

    def forward(self, evidence: Evidence, queries: Sequence[str]) -> Prediction:
        model = LogisticRegression(C=self.strength, max_iter=1000)
        model.fit(self.backbone.embed(evidence.texts).cpu().numpy(), evidence.targets)
        scores = model.predict_log_proba(self.backbone.embed(queries).cpu().numpy())
        return Prediction(torch.from_numpy(scores))


def list_layers(model: nn.Module) -> list[nn.Module]:
    layers = []
    for stack in FAMILIES[model.config.model_type].layers(model):
        layers += stack
    return layers


def list_linear_maps(model: nn.Module, *roles: str) -> list[nn.Linear]:
    paths = FAMILIES[model.config.model_type].roles
    maps = []
    for layer in list_layers(model):
        maps += [layer.get_submodule(paths[role]) for role in roles]
    return maps


def full(model: nn.Module) -> list[nn.Parameter]:
    return list(model.parameters())


def bitfit(model: nn.Module) -> list[nn.Parameter]:
    return [value for name, value in model.named_parameters() if name.endswith("bias")]


def lora(model: nn.Module) -> list[nn.Parameter]:
    from peft import LoraConfig, inject_adapter_in_model

    targets = list_linear_maps(model, "query", "value")
    names = [name for name, module in model.named_modules() if module in targets]
    inject_adapter_in_model(LoraConfig(r=8, lora_alpha=8, target_modules=names), model)
    return [value for name, value in model.named_parameters() if "lora_" in name]


def adapter(model: nn.Module) -> list[nn.Parameter]:
    """Houlsby et al. 2019."""
    added = nn.ModuleList()
    for site in list_linear_maps(model, "attention_out", "ffn_out"):
        width = site.out_features
        block = nn.Sequential(nn.Linear(width, 32), nn.GELU(), nn.Linear(32, width))
        added.append(block)
        for value in block[-1].parameters():
            nn.init.zeros_(value)
        site.register_forward_hook(lambda _, inputs, y, block=block: y + block(y))
    return list(added.to(model.device).parameters())


def adapter_bias(model: nn.Module) -> list[nn.Parameter]:
    """Fu et al. 2022: one vector a layer, with a weight for each token."""
    values = []
    for site in list_linear_maps(model, "ffn_out"):
        weight = nn.Linear(site.out_features, 1, device=model.device)
        vector = nn.Parameter(torch.zeros(site.out_features, device=model.device))
        site.register_forward_hook(lambda _, inputs, y, w=weight, v=vector: y + w(y) * v)
        values += [vector, *weight.parameters()]
    return values


def p_tuning(model: nn.Module) -> list[nn.Parameter]:
    """Liu et al. 2022: in every layer, learned vectors stand at the last few positions."""
    values = []
    for layer in list_layers(model):
        width = model.config.hidden_size
        prompt = nn.Parameter(0.1 * torch.randn(PROMPT_TOKENS, width).to(model.device))
        values.append(prompt)

        def place(_: nn.Module, inputs: tuple, prompt: Tensor = prompt) -> tuple:
            text = inputs[0][:, :-PROMPT_TOKENS]
            return (torch.cat([text, prompt.expand(len(text), -1, -1)], dim=1), *inputs[1:])

        layer.register_forward_pre_hook(place)
    return values


Method = Callable[[nn.Module], list[nn.Parameter]]
TUNED: dict[str, tuple[Method, tuple[float, ...]]] = {
    "fine-tuning": (full, (1e-5, 3e-5, 1e-4)),
    "adapter": (adapter, (1e-4, 3e-4, 1e-3)),
    "bitfit": (bitfit, (3e-4, 1e-3, 3e-3)),
    "adapter-bias": (adapter_bias, (1e-3, 3e-3, 1e-2)),
    "lora": (lora, (3e-4, 1e-3, 3e-3)),
    "p-tuning-v2": (p_tuning, (3e-3, 1e-2, 3e-2)),
}
"""Each prepares a model and returns the parameters to train. Beside it are the rates to try."""


class Tuned(Learner):
    """A fresh copy of the model for each episode, under a head that starts at the class means."""

    def __init__(self, backbone: Backbone, method: Method, rate: float, steps: int) -> None:
        super().__init__()
        identity = backbone.encoder.identity
        self.model = AutoModel.from_pretrained(identity.name, revision=identity.revision)
        self.model.to(backbone.encoder.device).requires_grad_(False)
        self.tokenizer = AutoTokenizer.from_pretrained(identity.name, revision=identity.revision)
        self.method, self.rate, self.steps = method, rate, steps
        self.max_length = min(backbone.max_length, backbone.encoder.longest - PROMPT_TOKENS)

    def forward(self, evidence: Evidence, queries: Sequence[str]) -> Prediction:
        model = deepcopy(self.model)
        values = [value.requires_grad_() for value in self.method(model)]
        vectors = self.embed(model, evidence.texts).detach()
        means = torch.stack([vectors[members].mean(0) for members in evidence.by_class()])
        head = nn.Parameter(10 * normalize(means, dim=1))
        optimiser = torch.optim.AdamW([{"params": values}, {"params": head, "lr": 0.01}], self.rate)
        targets = torch.tensor(evidence.targets, device=model.device)
        with torch.enable_grad():
            for _ in range(self.steps):
                optimiser.zero_grad()
                cross_entropy(self.embed(model, evidence.texts) @ head.T, targets).backward()
                optimiser.step()
        return Prediction(self.embed(model, queries) @ head.T)

    def embed(self, model: nn.Module, texts: Sequence[str]) -> Tensor:
        batch = self.tokenizer(
            list(texts),
            padding=True,
            truncation=True,
            max_length=self.max_length,
            return_tensors="pt",
        ).to(model.device)
        extra = (0, PROMPT_TOKENS if self.method is p_tuning else 0)
        ids, mask = pad(batch["input_ids"], extra), batch["attention_mask"]
        states = model(input_ids=ids, attention_mask=pad(mask, extra, value=1)).last_hidden_state
        return normalize((states * pad(mask, extra)[..., None]).sum(1), dim=1)
