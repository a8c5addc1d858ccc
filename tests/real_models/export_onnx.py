"""Exports a sentence-transformers model into a folder that `local:FOLDER` can load. Needs PyTorch and onnx."""

import sys
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from transformers import AutoModel


class TokenVectors(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


def export(name, folder):
    source = Path(snapshot_download(name, allow_patterns=["config.json", "*token*.json", "model.safetensors"]))
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    for file in source.glob("*.json"):
        (folder / file.name).write_bytes(file.read_bytes())
    model = TokenVectors(AutoModel.from_pretrained(source, attn_implementation="eager")).eval()
    # With padding in the example, the mask stays in the graph.
    example = torch.tensor([[0, 9, 2], [0, 2, 1]]), torch.tensor([[1, 1, 1], [1, 1, 0]])
    inputs, outputs = ["input_ids", "attention_mask"], ["last_hidden_state"]
    axes = {tensor: {0: "text", 1: "token"} for tensor in inputs + outputs}
    path = folder / "onnx/model.onnx"
    torch.onnx.export(model, example, path, input_names=inputs, output_names=outputs, dynamic_axes=axes, dynamo=False)


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]))
