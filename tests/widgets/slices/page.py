"""Plays the page's part, so that an explorer can be driven without a browser."""

import json
import time

import numpy as np

from ndviz.scene.palettes import SPECIAL_INDICES


class Page:
    def __init__(self, explorer, screen=(512, 700, 1)):
        self.explorer, self.messages = explorer, []
        explorer.send = self._receive
        self.act(["screen", *screen])

    def _receive(self, content, buffers):
        def with_bytes(value):
            return buffers[value["buffer"]] if "buffer" in value else value

        text = json.dumps(content, allow_nan=False)
        self.messages.append(json.loads(text, object_hook=with_bytes))

    def request(self, **request):
        before = len(self.messages)
        self.explorer._handle_custom_msg({"id": "test", **request}, [])
        return next(one for one in self.messages[before:] if one.get("id") == "test")

    def act(self, *gestures, epoch=None, kept=None, ahead=()):
        self.view = self.request(
            kind="view", gestures=gestures, epoch=epoch, kept=kept, ahead=ahead
        )
        return self.view

    def settled(self):
        """The view once nothing runs behind."""
        while (
            any(job["status"] == "running" for job in self.view["jobs"])
            or "seeking" in self.view
            or self.view.get("looking")
        ):
            time.sleep(0.01)
            self.act()
        return self.view

    def hover(self, index, spans=None):
        while (reply := self.request(kind="probe", index=index, spans=spans or {})).get("looking"):
            time.sleep(0.01)
        return reply["readout"]

    @property
    def frame(self):
        return self.act()["frame"]

    @property
    def indices(self):
        frame = self.frame
        return np.frombuffer(frame["indices"], np.uint8).reshape(-1, *frame["shape"])

    @property
    def colours(self):
        """The colour of each value of the frame, by facet, row and column."""
        frame = self.frame
        if "rgb" in frame:
            return np.frombuffer(frame["rgb"], np.uint8).reshape(-1, *frame["shape"], 3)
        return np.frombuffer(frame["palette"], np.uint8).reshape(256, -1)[self.indices, :3]

    def marked(self, mark):
        return np.argwhere(self.indices == SPECIAL_INDICES[mark]).tolist()
