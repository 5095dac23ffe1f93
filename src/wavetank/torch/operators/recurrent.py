"""The cells of LSTMs and GRUs, after the products with their weights.

A cell's gates lie side by side in dimension 1, and so does what its workspace keeps of them.
"""

from torch import Tensor

from wavetank.torch.kernels.elements import for_each_element
from wavetank.torch.operators.support import empty, implements, same_dtype

_LSTM_GATES = "entry forget candidate release"
_GRU_KEPT = "reset update candidate previous recalled"


def _parts(tensor: Tensor, names: str, suffix: str = "") -> dict[str, Tensor]:
    keys = [name + suffix for name in names.split()]
    return dict(zip(keys, tensor.unflatten(1, (len(keys), -1)).unbind(1), strict=True))


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


@implements("_thnn_fused_lstm_cell")
def lstm_cell(
    from_input: Tensor,
    from_hidden: Tensor,
    cell: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    same_dtype(from_input, from_hidden, cell)
    workspace = _biased(from_input, input_bias) + _biased(from_hidden, hidden_bias)
    gates = _parts(workspace, _LSTM_GATES)
    results = {key: empty(cell.shape, cell.dtype) for key in ("hidden", "cell")}
    body = """
        entry, forget, release = sigmoid(entry), sigmoid(forget), sigmoid(release)
        candidate = math.tanh(candidate)
        cell = forget * cell + entry * candidate
        hidden = release * math.tanh(cell)
    """
    read = gates | {"cell": cell}
    for_each_element("lstm_cell", cell.shape, body, read=read, write=results | gates)
    return results["hidden"], results["cell"], workspace


@implements("_thnn_fused_lstm_cell_backward_impl")
def lstm_cell_backward(
    of_hidden: Tensor | None,
    of_cell: Tensor | None,
    previous: Tensor,
    cell: Tensor,
    workspace: Tensor,
    has_bias: bool,
) -> tuple[Tensor, Tensor, Tensor | None]:
    of_gates, of_previous = empty(workspace.shape, cell.dtype), empty(cell.shape, cell.dtype)
    read = _parts(workspace, _LSTM_GATES) | {"previous": previous, "cell": cell}
    for key, grad in (("of_hidden", of_hidden), ("of_cell", of_cell)):
        read[key] = cell.new_zeros(()) if grad is None else grad
    body = """
        squashed = math.tanh(cell)
        of_cell += of_hidden * release * (1 - squashed * squashed)
        entry_grad = of_cell * candidate * entry * (1 - entry)
        forget_grad = of_cell * previous * forget * (1 - forget)
        candidate_grad = of_cell * entry * (1 - candidate * candidate)
        release_grad = of_hidden * squashed * release * (1 - release)
        of_previous = of_cell * forget
    """
    write = {"of_previous": of_previous, **_parts(of_gates, _LSTM_GATES, "_grad")}
    for_each_element("lstm_cell_backward", cell.shape, body, read=read, write=write)
    return of_gates, of_previous, of_gates.sum(0) if has_bias else None


@implements("_thnn_fused_gru_cell")
def gru_cell(
    from_input: Tensor,
    from_hidden: Tensor,
    previous: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    same_dtype(from_input, from_hidden, previous)
    batch, width = previous.shape
    hidden, workspace = (empty((batch, count * width), previous.dtype) for count in (1, 5))
    read = _parts(_biased(from_input, input_bias), "reset update candidate")
    read |= _parts(_biased(from_hidden, hidden_bias), "reset2 update2 recalled")
    body = """
        reset, update = sigmoid(reset + reset2), sigmoid(update + update2)
        candidate = math.tanh(candidate + reset * recalled)
        hidden = candidate + update * (previous - candidate)
    """
    read, write = read | {"previous": previous}, {"hidden": hidden, **_parts(workspace, _GRU_KEPT)}
    for_each_element("gru_cell", hidden.shape, body, read=read, write=write)
    return hidden, workspace


@implements("_thnn_fused_gru_cell_backward")
def gru_cell_backward(
    grad: Tensor, workspace: Tensor, has_bias: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor | None, Tensor | None]:
    batch, width = grad.shape
    of_input, of_hidden, of_previous = (empty((batch, n * width), grad.dtype) for n in (3, 3, 1))
    body = """
        candidate_grad = grad * (1 - update) * (1 - candidate * candidate)
        update_grad = grad * (previous - candidate) * update * (1 - update)
        reset_grad = candidate_grad * recalled * reset * (1 - reset)
        reset2_grad, update2_grad, recalled_grad = reset_grad, update_grad, candidate_grad * reset
        of_previous = grad * update
    """
    write = {"of_previous": of_previous, **_parts(of_input, "reset update candidate", "_grad")}
    write |= _parts(of_hidden, "reset2 update2 recalled", "_grad")
    read = {"grad": grad, **_parts(workspace, _GRU_KEPT)}
    for_each_element("gru_cell_backward", grad.shape, body, read=read, write=write)
    of_biases = (of_input.sum(0), of_hidden.sum(0)) if has_bias else (None, None)
    return of_input, of_hidden, of_previous, *of_biases
