"""Adapters as the LoRA folders that PEFT loads: U diag(e) V^T = B A, with A = V^T."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors.torch import save_file
from torch import nn

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.identity import BackboneId
from taskfit.classify.task import ClassifierTask
from taskfit.errors import TaskfitError
from taskfit.export.about import about_classifier
from taskfit.export.folder import ABOUT, write_json
from taskfit.extract.generative.task import GenerativeTask
from taskfit.tasks.base import Task


def write_peft(task: Task[Any], name: str, folder: Path) -> None:
    if isinstance(task, GenerativeTask):
        _write_fields(task, name, folder)
        return
    assert isinstance(task, ClassifierTask)
    encoder, adapter = task.encoder, _low_rank(task.adapter, name)
    modules = _module_names(encoder.wired.model, encoder.wired.linears(adapter.spec.layers))
    if len(set(modules.values())) < len(modules):
        raise TaskfitError(
            f"{name} has an adapter for each pass through one shared layer, and PEFT holds one "
            "for a layer. Use --format onnx or bundle."
        )
    _write_adapter(adapter, modules, task.spec.backbone, "FEATURE_EXTRACTION", folder)
    floor = {} if task.floor is None else {"floor": task.floor}
    save_file({"weight": task.weight.contiguous()} | floor, folder / "head.safetensors")
    pooling = encoder.pooling
    about = about_classifier(task) | {
        "prompt": pooling.prompt,
        "lower_case": pooling.lower_case,
        "pooling": pooling.modes,
        "pools_prompt": pooling.include_prompt,
        "dense_layers": sum(isinstance(module, nn.Linear) for module in pooling.after),
    }
    write_json(folder / ABOUT, about)


def _write_fields(task: GenerativeTask, name: str, folder: Path) -> None:
    backbone, record, fields = task.backbone, task.spec, []
    modules = _module_names(backbone.model, backbone.wired.linears)
    for number, (field, adapter) in enumerate(zip(record.fields, task.adapters, strict=True), 1):
        # The number keeps the names apart, and clear of those that Windows reserves.
        own = f"{number}-{re.sub(r'[^A-Za-z0-9_-]+', '_', field.name)[:60]}"
        lora = _low_rank(adapter, name)
        _write_adapter(lora, modules, record.backbone, "SEQ_2_SEQ_LM", folder / own)
        prompt = record.prompt.of(field.description, "{input}")
        fields.append({"name": field.name, "folder": own, "prompt": prompt})
    about = {
        "fields": fields,
        "absent": record.prompt.absent,
        "max_new_tokens": record.prompt.max_answer,
        "text_columns": record.columns.text,
    }
    write_json(folder / ABOUT, about)


def _low_rank(adapter: Adapter | None, name: str) -> Adapter:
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


def _module_names(model: nn.Module, linears: Mapping[str, nn.Linear]) -> dict[str, str]:
    """By site."""
    names = {module: name for name, module in model.named_modules()}
    return {site: names[linear] for site, linear in linears.items()}


def _write_adapter(
    adapter: Adapter, modules: Mapping[str, str], backbone: BackboneId, kind: str, folder: Path
) -> None:
    adapted = {site: name for site, name in modules.items() if f"{site}.delta.u" in adapter.tensors}
    tensors = {}
    for site, module in adapted.items():
        u, e, v = (adapter.tensors[f"{site}.delta.{factor}"] for factor in "uev")
        tensors[f"base_model.model.{module}.lora_A.weight"] = v.T.contiguous()
        tensors[f"base_model.model.{module}.lora_B.weight"] = u * e
    config: dict[str, Any] = {
        "peft_type": "LORA",
        "task_type": kind,
        "base_model_name_or_path": backbone.name,
        "revision": backbone.revision,
        "r": adapter.spec.rank,
        "lora_alpha": adapter.spec.rank,
        "target_modules": list(adapted.values()),
        "inference_mode": True,
    }
    write_json(folder / "adapter_config.json", config)
    save_file(tensors, folder / "adapter_model.safetensors", {"format": "pt"})
