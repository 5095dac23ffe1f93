"""All use of PyTorch's and Triton's private interfaces, which is why `versions` pins them."""
