"""Mixed precision, with the policy for each operator that PyTorch documents for CUDA."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from wavetank.torch.private.overloads import Overload, schema_of
from wavetank.torch.state import DEVICE_TYPE

_NARROW = """
    addbmm addmm addmv addr baddbmm bmm chain_matmul conv1d conv2d conv3d conv_tbc conv_transpose1d
    conv_transpose2d.input conv_transpose3d.input convolution _convolution einsum gru_cell
    linalg_multi_dot linalg_vecdot linear lstm_cell matmul mm mv prelu rnn_relu_cell rnn_tanh_cell
    scaled_dot_product_attention _thnn_fused_gru_cell _thnn_fused_lstm_cell
"""
_FLOAT32 = """
    acos asin binary_cross_entropy_with_logits cdist cosh cosine_embedding_loss cosine_similarity
    dist erfinv exp expm1 group_norm hinge_embedding_loss huber_loss kl_div l1_loss layer_norm log
    log10 log1p log2 logsumexp margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss
    native_layer_norm nll_loss nll_loss2d norm.Scalar norm.ScalarOpt_dim pdist poisson_nll_loss
    pow.Scalar pow.Tensor_Scalar pow.Tensor_Tensor reciprocal renorm rms_norm rsqrt sinh
    smooth_l1_loss soft_margin_loss softplus tan triplet_margin_loss upsample_bicubic2d
    upsample_bilinear2d upsample_linear1d upsample_nearest1d upsample_nearest2d upsample_nearest3d
    upsample_trilinear3d
"""
_FLOAT32_UNLESS_TOLD = """
    cumprod cumsum linalg_matrix_norm linalg_vector_norm log_softmax.int prod prod.dim_int
    softmax.int sum sum.dim_IntList
"""
_WIDEST = """
    addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put scatter_add tensordot vdot
"""
_AUTOCAST = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastPrivateUse1)

_Policy = Callable[[Overload, tuple[Any, ...], dict[str, Any]], torch.dtype | None]


def register(aten: torch.library.Library, everything: torch.library.Library) -> None:
    everything.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    policies: dict[str, _Policy] = {
        _NARROW: lambda *call: torch.get_autocast_dtype(DEVICE_TYPE),
        _FLOAT32: lambda *call: torch.float32,
        _FLOAT32_UNLESS_TOLD: _float32_unless_told,
        _WIDEST: _widest,
    }
    for names, policy in policies.items():
        for name in names.split():
            base, _, overload_name = name.partition(".")
            overload = getattr(getattr(torch.ops.aten, base), overload_name or "default")
            aten.impl(overload, partial(cast_and_call, overload, policy), "AutocastPrivateUse1")


def cast_and_call(overload: Overload, policy: _Policy, /, *arguments: Any, **options: Any) -> Any:
    with torch._C._ExcludeDispatchKeyGuard(_AUTOCAST):
        if dtype := policy(overload, arguments, options):
            arguments, options = tree_map_only(
                torch.Tensor,
                lambda each: each.to(dtype) if _is_eligible(each) else each,
                (arguments, options),
            )
        return overload(*arguments, **options)


def _is_eligible(tensor: object) -> bool:
    return (
        isinstance(tensor, torch.Tensor)
        and tensor.device.type == DEVICE_TYPE
        and tensor.dtype in (torch.float16, torch.bfloat16, torch.float32)
    )


def _float32_unless_told(
    overload: Overload, arguments: tuple[Any, ...], options: dict[str, Any]
) -> torch.dtype | None:
    return torch.float32 if schema_of(overload).bind(arguments, options)["dtype"] is None else None


def _widest(overload: Overload, arguments: tuple[Any, ...], options: dict[str, Any]) -> torch.dtype:
    dtypes = {each.dtype for each in tree_leaves((arguments, options)) if _is_eligible(each)}
    return torch.float32 if torch.float32 in dtypes else torch.get_autocast_dtype(DEVICE_TYPE)
