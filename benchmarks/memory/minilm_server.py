# /// script
# requires-python = ">=3.11"
# dependencies = ["aiohttp", "huggingface_hub", "numpy", "onnxruntime", "tokenizers<1"]
# ///
"""Serve all-MiniLM-L6-v2 on loopback with OpenAI's API, and print its URL."""

import socket

from aiohttp import web
from huggingface_hub import hf_hub_download
import numpy as np
import onnxruntime
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
tokenizer.no_padding()
tokenizer.enable_truncation(256)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)


def embed(text):
    ids = np.array([tokenizer.encode(text).ids])
    inputs = {
        "input_ids": ids,
        "attention_mask": ids * 0 + 1,
        "token_type_ids": ids * 0,
    }
    return model.run(None, inputs)[0][0].mean(axis=0).tolist()


async def embeddings(request):
    texts = (await request.json())["input"]
    data = [{"index": i, "embedding": embed(text)} for i, text in enumerate(texts)]
    return web.json_response({"object": "list", "data": data})


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/v1/embeddings", embeddings)
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", flush=True)
    web.run_app(app, sock=listener, print=None)
