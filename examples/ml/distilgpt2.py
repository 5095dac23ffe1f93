"""Greedy text from a pretrained language model of Hugging Face. Nothing here knows of wavetank.

wavetank run -- python examples/ml/distilgpt2.py
"""

import argparse

from transformers import AutoModelForCausalLM, AutoTokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prompt", nargs="?", default="The weather today is")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
    parser.add_argument("--tokens", type=int, default=3)
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = AutoModelForCausalLM.from_pretrained(options.model).to(options.device)
    prompt = tokenizer(options.prompt, return_tensors="pt").to(options.device)
    (text,) = model.generate(
        **prompt,
        max_new_tokens=options.tokens,
        do_sample=False,
        pad_token_id=tokenizer.eos_token_id,
    )
    print("tokens:", text[prompt.input_ids.shape[1] :].tolist())
    print(tokenizer.decode(text))


if __name__ == "__main__":
    main()
