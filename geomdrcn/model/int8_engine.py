"""Inference in int8 on the CPU. Once its compiled form is cached, it needs no torch."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from geomdrcn.model.compiling import Form, compile_network
from geomdrcn.model.file import StoredModel

_BATCH_PIXELS, _LARGEST_BATCH = 4 * 224**2, 16
#: Rounding could decide between two classes whose logits are this close, so fp32 does.
#: It is for windows of 224 pixels. Smaller ones average less of the rounding away, and get more.
_NEAR_TIE = 0.06


class Int8Engine:
    """Each core runs whole batches on its own, which is faster than sharing one between them."""

    def __init__(self, model: StoredModel, cores: int) -> None:
        self._batch = min(max(1, _BATCH_PIXELS // model.card.window_px**2), _LARGEST_BATCH)
        self._near_tie = _NEAR_TIE * (224 / model.card.window_px) ** 1.55
        self._networks = [compile_network(model, form, cores) for form in (Form(True, self._batch), Form(False, 1))]
        self._pool = ThreadPoolExecutor(cores + 1)  # so that a batch is waiting when a core comes free
        self._local = threading.local()

    def logits(self, windows: np.ndarray) -> np.ndarray:
        batches = (windows[start : start + self._batch] for start in range(0, len(windows), self._batch))
        return np.concatenate(list(self._pool.map(self._infer, batches)))

    def exact_logits(self, windows: np.ndarray) -> np.ndarray:
        return np.stack(list(self._pool.map(self._infer_exactly, windows)))

    def _infer(self, windows: np.ndarray) -> np.ndarray:
        int8, _ = self._requests()
        int8.get_input_tensor().data[: len(windows)] = windows
        logits = int8.infer()[0][: len(windows)]
        second, first = np.sort(logits[:, :-1])[:, -2:].T
        margin = np.where(logits[:, -1] > 0, logits[:, -1], np.minimum(first - second, -logits[:, -1]))
        for index in np.flatnonzero(margin < self._near_tie):
            logits[index] = self._infer_exactly(windows[index])
        return logits

    def _infer_exactly(self, window: np.ndarray) -> np.ndarray:
        _, fp32 = self._requests()
        return fp32.infer(window[None])[0][0]

    def _requests(self) -> list[Any]:
        if not hasattr(self._local, "requests"):
            self._local.requests = [network.create_infer_request() for network in self._networks]
        return self._local.requests


class SlidingInt8Engine:
    """All cores work on one picture at a time, since its maps take hundreds of megabytes."""

    def __init__(self, model: StoredModel, cores: int) -> None:
        self._request = compile_network(model, Form(True, 1, sliding=True), cores).create_infer_request()
        self._turn = threading.Lock()

    def logits(self, windows: np.ndarray) -> np.ndarray:
        with self._turn:
            return self._request.infer(windows, share_inputs=True)[0]
