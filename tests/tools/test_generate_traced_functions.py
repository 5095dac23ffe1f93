import pytest

from tools.generate_traced_functions import functions_in, listed, prefixes_at_hand


@pytest.mark.parametrize("prefix", prefixes_at_hand(), ids=str)
def test_the_list_has_every_function_of_the_stacks_at_hand(prefix):
    functions = functions_in(prefix)
    assert {"hipLaunchKernel", "hsa_init", "hsa_amd_memory_async_copy"} <= functions
    assert functions - listed() == set()
