"""A trial kind of picture: how strong each frequency is in each stretch of a signal."""

import numpy as np

from ndviz.scene.driver import draw_array
from ndviz.scene.kinds.interface import Contents, PictureKind, Request
from ndviz.scene.layout import Screen
from ndviz.scene.raster import Raster

_LENGTH = 64


class Spectrogram(PictureKind):
    def read(self, request: Request) -> Contents:
        signal = np.ma.filled(request.values().astype(float), np.nan).ravel()
        if signal.size < _LENGTH:
            raise ValueError(f"A spectrogram needs {_LENGTH} values, but there are {signal.size}.")
        stretches = signal[: signal.size // _LENGTH * _LENGTH].reshape(-1, _LENGTH)
        return Contents(request.view, data=np.abs(np.fft.rfft(stretches)).T)

    def paint(self, contents: Contents, screen: Screen) -> Raster:
        raster = draw_array(contents.data, contents.view, screen, names=["frequency", "stretch"])
        return raster.with_notes(f"Each column is the spectrum of {_LENGTH} values.")
