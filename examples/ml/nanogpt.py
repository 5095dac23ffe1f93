"""A small character-level GPT that trains and then generates. Nothing here knows of wavetank.

wavetank run -- python examples/ml/nanogpt.py --steps 20
"""

import argparse
from pathlib import Path
from pydoc_data.topics import topics

import torch
from torch import nn
from torch.nn import functional


class Block(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.projection = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        parts = self.query_key_value(self.attention_norm(x)).chunk(3, dim=-1)
        by_head = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        attended = functional.scaled_dot_product_attention(*by_head, is_causal=True)
        x = x + self.dropout(self.projection(attended.transpose(1, 2).flatten(2)))
        return x + self.dropout(self.feed_forward(x))


class Gpt(nn.Module):
    def __init__(
        self, symbols: int, context: int, width: int, layers: int, heads: int, dropout: float = 0
    ) -> None:
        super().__init__()
        self.context = context
        self.tokens = nn.Embedding(symbols, width)
        self.positions = nn.Embedding(context, width)
        self.blocks = nn.Sequential(*(Block(width, heads, dropout) for _ in range(layers)))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, symbols, bias=False)
        self.head.weight = self.tokens.weight
        for embedding in (self.tokens, self.positions):
            nn.init.normal_(embedding.weight, std=0.05)

    def forward(self, text: torch.Tensor) -> torch.Tensor:
        x = self.tokens(text) + self.positions(torch.arange(text.shape[1], device=text.device))
        return self.head(self.norm(self.blocks(x)))

    @torch.no_grad()
    def generate(self, text: torch.Tensor, count: int, temperature: float = 0) -> torch.Tensor:
        """A temperature of 0 takes the likeliest symbol."""
        for _ in range(count):
            scores = self(text[:, -self.context :])[:, -1]
            if temperature:
                chosen = torch.multinomial((scores / temperature).softmax(-1), 1)
            else:
                chosen = scores.argmax(-1, keepdim=True)
            text = torch.cat((text, chosen), dim=1)
        return text


def train_step(model: nn.Module, optimizer: torch.optim.Optimizer, batch: torch.Tensor) -> float:
    scores = model(batch[:, :-1])
    loss = functional.cross_entropy(scores.flatten(0, 1), batch[:, 1:].flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--text", type=Path, help="what to learn; default: Python's reference")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--compile", action="store_true", help="train under torch.compile")
    parser.add_argument("--temperature", type=float, default=0, help="0 is greedy")
    parser.add_argument("--dropout", type=float, default=0)
    sizes = {
        "steps": 2,
        "tokens": 8,
        "batch": 4,
        "context": 32,
        "width": 64,
        "layers": 2,
        "heads": 4,
    }
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    options = parser.parse_args()

    text = options.text.read_text() if options.text else topics["specialnames"]
    symbols = sorted(set(text))
    numbers = {symbol: number for number, symbol in enumerate(symbols)}
    windows = torch.tensor([numbers[symbol] for symbol in text]).unfold(0, options.context + 1, 1)

    torch.manual_seed(0)
    shape = options.context, options.width, options.layers, options.heads
    model = Gpt(len(symbols), *shape, options.dropout).to(options.device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    trained = torch.compile(model) if options.compile else model
    for step in range(options.steps):
        batch = windows[torch.randint(len(windows), (options.batch,))].to(options.device)
        print(f"step {step}: loss {train_step(trained, optimizer, batch):.4f}", flush=True)

    if options.tokens:
        prompt = windows[:1, :8].to(options.device)
        sample = model.eval().generate(prompt, options.tokens, options.temperature)
        print(repr("".join(symbols[number] for number in sample[0].tolist())))


if __name__ == "__main__":
    main()
