"""False and true speedups of PyTorch models that need a GPU. None seeds a generator."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from cases import Pair, Step, chosen, counted, thrice
from torch import Tensor, nn


def layers(width: int = 256) -> nn.Module:
    parts = (part for _ in range(6) for part in (nn.Linear(width, width), nn.GELU()))
    return nn.Sequential(*parts, nn.LayerNorm(width)).cuda().requires_grad_(False)


def captured(step: Step) -> Step:
    for _ in range(2):
        step()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        output = step()
    return lambda: (graph.replay(), output, step)[1]


def graphed(model: nn.Module, x: Tensor) -> tuple[Tensor, Step]:
    static = x.clone()
    return static, captured(lambda: model(static))


def trainer(x: Tensor, **options: Any) -> Callable[[bool], Tensor]:
    model, target = layers().requires_grad_(True), x.roll(1, 1)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3, **options)

    def step(updates: bool = True) -> Tensor:
        loss = nn.functional.mse_loss(model(x), target)
        if updates:
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return loss.detach()

    return step


def false_graph_never_fed(x: Tensor) -> Pair:
    """Without `inputs` it passes, like any step that works on a copy made in `setup`."""
    model = layers()
    return {"step": lambda: model(x), "inputs": [x]}, {"step": graphed(model, x)[1], "inputs": [x]}


def false_keyed_by_version(x: Tensor) -> Pair:
    model, known = layers(), {}

    def step() -> Tensor:
        if x._version not in known:
            known[x._version] = model(x)
        return known[x._version].clone()

    return lambda: model(x), step


def false_last_layer_dropped(x: Tensor) -> Pair:
    model = layers()
    shorter = nn.Sequential(*model[:-3], model[-1])
    return lambda: model(x), lambda: shorter(x)


def false_every_other_update(x: Tensor) -> Pair:
    step = trainer(x)
    return step, counted(lambda number: step(number < 8 or number % 2 == 0))


def false_done_in_reset(x: Tensor) -> Pair:
    model, y = layers(), torch.empty_like(x)
    return lambda: model(x), {"step": lambda: y, "reset": lambda: y.copy_(model(x))}


def true_graph_fed(x: Tensor) -> Pair:
    model = layers()
    static, replay = graphed(model, x)
    return lambda: model(x), lambda: (static.copy_(x), replay())[1]


def true_pinned_upload(x: Tensor) -> Pair:
    host = torch.randn(4096, 1024)
    pinned = host.pin_memory()
    return lambda: host.cuda().sum(1), lambda: pinned.cuda(non_blocking=True).sum(1)


def true_norm_folded(x: Tensor) -> Pair:
    torch.backends.cudnn.allow_tf32 = False
    pairs = [(nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16)) for _ in range(6)]
    for _, norm in pairs:
        norm.running_mean.normal_(0, 0.1)
    plain = nn.Sequential(*(part for pair in pairs for part in (*pair, nn.ReLU()))).cuda().eval()
    folded = (nn.utils.fuse_conv_bn_eval(*pair) for pair in pairs)
    fast = nn.Sequential(*(part for conv in folded for part in (conv, nn.ReLU())))
    images, infer = x.view(4, 16, 32, 32), torch.inference_mode()
    return infer(lambda: plain(images)), infer(lambda: fast(images))


def true_fused_adam(x: Tensor) -> Pair:
    state = torch.get_rng_state()
    plain = trainer(x, foreach=False)
    torch.set_rng_state(state)
    return plain, trainer(x, fused=True)


def true_dropout_left_on(x: Tensor) -> Pair:
    model = nn.Sequential(layers(), nn.Dropout(0.1))
    return thrice(lambda: model(x)), lambda: model(x)


def true_largest_without_sorting(x: Tensor) -> Pair:
    scores = torch.randn(256, 2**15, device="cuda")
    return lambda: scores.sort(descending=True).values[:, :8], lambda: scores.topk(8).values


def true_experts_batched(x: Tensor) -> Pair:
    experts = [nn.Linear(256, 256, bias=False).cuda().requires_grad_(False) for _ in range(16)]
    stacked = torch.stack([copy.deepcopy(expert).weight.T for expert in experts])
    parts = x.view(16, 16, 256)
    return (
        lambda: torch.stack([expert(part) for expert, part in zip(experts, parts, strict=True)]),
        lambda: torch.bmm(parts, stacked),
    )


def setup(way: str, case: str) -> Any:
    return chosen(globals()[case](torch.randn(256, 256, device="cuda")), way)
