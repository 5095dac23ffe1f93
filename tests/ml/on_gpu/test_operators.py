"""Every operator of PyTorch's OpInfo database. docs/ml.md sums up the exceptions."""

import pytest
import torch

from tests.ml.on_gpu.opinfo import OPERATORS, compare

pytestmark = pytest.mark.filterwarnings("ignore")

QUICK = "add cat gather mm softmax sum"

#: These are tried in the other types too.
COMMON = """
    add addmm amax argmax bmm cat clamp cumsum div.no_rounding_mode eq exp gather index_put
    log_softmax masked_fill mean mul neg nn.functional.avg_pool2d nn.functional.batch_norm
    nn.functional.conv2d nn.functional.embedding nn.functional.gelu nn.functional.layer_norm
    nn.functional.max_pool2d nn.functional.nll_loss nn.functional.relu nn.functional.silu pow
    remainder rsqrt scatter_add sigmoid softmax sum tanh tril var where
"""

#: Their values are random or undefined, so the CPU's say nothing, or they are CUDA's alone.
NOT_COMPARABLE = """
    bernoulli cauchy empty empty_like empty_permuted empty_strided exponential geometric
    jiterator_2inputs_2outputs jiterator_4inputs_with_extra_args jiterator_binary
    jiterator_binary_return_by_ref jiterator_unary log_normal multinomial new_empty
    new_empty_strided nn.functional.alpha_dropout nn.functional.dropout nn.functional.dropout2d
    nn.functional.dropout3d nn.functional.feature_alpha_dropout.with_train
    nn.functional.fractional_max_pool2d nn.functional.fractional_max_pool3d
    nn.functional.multi_head_attention_forward nn.functional.rrelu normal normal.in_place
    normal.number_mean pca_lowrank rand_like randint randint_like randn randn_like resize_
    resize_as_ svd_lowrank uniform
"""

#: They, or their gradients, run on the CPU at least in part. So do the `FAMILIES`.
FALL_BACK = """
    _segment_reduce.lengths _segment_reduce.offsets _upsample_bilinear2d_aa angle cdist cholesky
    cholesky_inverse cholesky_solve digamma frexp geqrf grid_sampler_2d grid_sampler_3d hash_tensor
    histc histogram histogramdd igamma igammac lgamma logdet lu lu_solve lu_unpack masked.median
    matrix_exp mode nanmedian nn.functional.ctc_loss nn.functional.embedding_bag
    nn.functional.grid_sample nn.functional.multi_margin_loss nn.functional.multilabel_margin_loss
    nn.functional.pdist nonzero_static norm.nuc ormqr pinverse polar qr stft svd triangular_solve
    unique unique_consecutive
"""
FAMILIES = ("fft.", "linalg.", "mvlgamma.", "polygamma.", "special.")
EXCEPT = """
    fft.fftshift fft.ifftshift linalg.cross linalg.diagonal linalg.multi_dot linalg.vander
    linalg.vecdot linalg.vector_norm special.bessel_j0 special.bessel_j1 special.bessel_y0
    special.bessel_y1 special.entr special.erfcx special.i1 special.log_ndtr special.ndtr
    special.xlog1py
"""

_SPARSE = {"reason": "there are no sparse tensors", "raises": NotImplementedError}
FAIL = {
    "logcumsumexp": {"reason": "float32 loses its gradient at 10,000", "raises": AssertionError},
    "sparse.mm.reduce": _SPARSE,
    "sparse.sampled_addmm": _SPARSE,
    "to_sparse": _SPARSE,
}


def falls_back(name):
    return name in FALL_BACK.split() or (name.startswith(FAMILIES) and name not in EXCEPT.split())


def supports(name, dtype):
    return dtype in OPERATORS[name].supported_dtypes("cpu")


def cases():
    for name in OPERATORS:
        # Bitwise operators and their like take no floats.
        dtypes = [each for each in (torch.float32, torch.int64) if supports(name, each)]
        if dtypes and name not in NOT_COMPARABLE.split():
            marks = [] if name in QUICK.split() else [pytest.mark.ml]
            marks += [pytest.mark.falls_back] if falls_back(name) or name in FAIL else []
            marks += [pytest.mark.xfail(strict=True, **FAIL[name])] if name in FAIL else []
            yield pytest.param(name, dtypes[0], marks=marks, id=name)


@pytest.mark.parametrize(("name", "dtype"), list(cases()))
def test_values_and_gradients(name, dtype, record_property):
    kinds = compare(name, dtype, gradients=True, most=10 if falls_back(name) else 60)
    record_property("kinds", dict(kinds))
    if name == "add":
        assert {"non-contiguous", "empty", "broadcast"} < set(kinds)


@pytest.mark.ml
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        (name, dtype)
        for name in COMMON.split()
        for dtype in (torch.float16, torch.bfloat16, torch.float64, torch.int64, torch.bool)
        if supports(name, dtype)
    ],
    ids=str,
)
def test_other_types(name, dtype):
    compare(name, dtype, gradients=False, most=20)
