"""A disk cache of encoder passes, which lets recipes resume and share their work."""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lobula.features.crops import FloatImage
from lobula.io.atomic import write_atomically
from lobula.models.encoder import Float32Array, load_encoder


@dataclass(frozen=True)
class TokenCache:
    """An `EncodeCrop` that stores each result in `directory` as float16, keyed by the crop."""

    directory: Path

    def __call__(self, crop: FloatImage) -> Float32Array:
        pixels = np.ascontiguousarray(crop, np.float32)
        path = self.directory / f"{hashlib.sha256(pixels.data).hexdigest()[:32]}.npy"
        if not path.exists():
            self.directory.mkdir(parents=True, exist_ok=True)
            content = io.BytesIO()
            np.save(content, load_encoder().encode(pixels[None])[0].astype(np.float16))
            write_atomically(path, content.getvalue())
        return np.load(path).astype(np.float32)
