"""Adapters as the LoRA folders that PEFT loads: U diag(e) V^T = B A, with A = V^T."""

import re
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.identity import BackboneId
from taskfit.errors import TaskfitError
from taskfit.export.about import describe_classifier
from taskfit.export.folder import ABOUT, write_json
from taskfit.model.free_text.head import WritingHead
from taskfit.model.heads.pooled.head import PooledHead
from taskfit.text.names import Columns

_UNSAFE_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]+")
_LONGEST_NAME = 60


def write_classifier(head: PooledHead, columns: Columns, name: str, folder: Path) -> None:
    """Write a classifier's adapter and head."""
    encoder = head.encoder
    adapter = _require_low_rank(
        None if head.adapter is None else Adapter.from_arrays(head.adapter, encoder.device), name
    )
    modules = _name_modules(encoder.model, encoder.linears(adapter.spec.layers))
    if len(set(modules.values())) < len(modules):
        raise TaskfitError(
            f"{name} has an adapter for each pass through one shared layer, and PEFT holds one "
            "for a layer. Use --format onnx or bundle."
        )
    _write_lora(
        adapter, modules, folder, backbone=head.spec.backbone, task_type="FEATURE_EXTRACTION"
    )
    tensors = {"weight": torch.tensor(head.weight).contiguous()}
    if head.floor is not None:
        tensors["floor"] = torch.tensor(head.floor)
    save_file(tensors, folder / "head.safetensors")
    pooling = encoder.pooling
    about = describe_classifier(head, columns) | {
        "prompt": pooling.prompt,
        "lower_case": pooling.lower_case,
        "pooling": pooling.modes,
        "pools_prompt": pooling.include_prompt,
        "dense_layers": pooling.dense_layers,
    }
    write_json(folder / ABOUT, about)


def write_extractor(head: WritingHead, columns: Columns, name: str, folder: Path) -> None:
    """Write a folder for each field's adapter."""
    spec = head.spec
    modules = _name_modules(head.backbone.model, head.backbone.linears)
    fields = []
    for number, (field, adapter) in enumerate(zip(head.outputs, head.adapters, strict=True), 1):
        # The number keeps the names apart, and clear of those that Windows reserves.
        subfolder = f"{number}-{_UNSAFE_IN_A_NAME.sub('_', field.name)[:_LONGEST_NAME]}"
        _write_lora(
            _require_low_rank(adapter, name),
            modules,
            folder / subfolder,
            backbone=spec.backbone,
            task_type="SEQ_2_SEQ_LM",
        )
        prompt = spec.prompt.of(field.description, "{input}")
        fields.append({"name": field.name, "folder": subfolder, "prompt": prompt})
    about = {
        "fields": fields,
        "absent": spec.prompt.absent,
        "max_new_tokens": spec.prompt.max_answer,
        "text_columns": columns.text,
    }
    write_json(folder / ABOUT, about)


def _require_low_rank(adapter: Adapter | None, name: str) -> Adapter:
    if adapter is None:
        raise TaskfitError(
            f"{name} was fitted with the frozen control, so it has no adapter for PEFT. Use "
            "--format bundle, or fit it without the control."
        )
    if adapter.spec.kind != "low_rank":
        cause = "adds biases" if adapter.spec.kind == "bias" else "is not linear"
        raise TaskfitError(
            f"{name} has a {adapter.spec.kind} adapter, which {cause}, and PEFT's LoRA is a change "
            "of the weights. Use --format bundle, or a generator of low_rank adapters."
        )
    return adapter


def _name_modules(model: nn.Module, linears: Mapping[str, nn.Linear]) -> dict[str, str]:
    """Return, for each of our sites, the name that the model has for its linear map."""
    names = {module: name for name, module in model.named_modules()}
    return {site: names[linear] for site, linear in linears.items()}


def _write_lora(
    adapter: Adapter,
    modules: Mapping[str, str],
    folder: Path,
    *,
    backbone: BackboneId,
    task_type: str,
) -> None:
    targets = []
    tensors = {}
    for site, module in modules.items():
        if f"{site}.delta.u" not in adapter.tensors:
            continue
        u, e, v = (adapter.tensors[f"{site}.delta.{factor}"] for factor in "uev")
        tensors[f"base_model.model.{module}.lora_A.weight"] = v.T.contiguous()
        tensors[f"base_model.model.{module}.lora_B.weight"] = u * e
        targets.append(module)
    config = {
        "peft_type": "LORA",
        "task_type": task_type,
        "base_model_name_or_path": backbone.name,
        "revision": backbone.revision,
        "r": adapter.spec.rank,
        "lora_alpha": adapter.spec.rank,  # PEFT scales by alpha / r.
        "target_modules": targets,
        "inference_mode": True,
    }
    write_json(folder / "adapter_config.json", config)
    save_file(tensors, folder / "adapter_model.safetensors", {"format": "pt"})
