"""Clips in motion, with no kernel behind them.

The picture is a GIF, which plays wherever a notebook is read. Where scripts may run, as in a trusted notebook, a few
lines cut the GIF into its frames and add a pause button and a slider.
"""

import base64
import html
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from PIL import GifImagePlugin, Image

from ..data.clips import Clips
from ..reports.text import printable
from .skeletons import draw, project, side_legend, titled
from .style import data_name, finish, new_figure, styled

MILLISECONDS = 100  # for which a frame is shown
_SCRIPT = """(function (script, cuts, delay) {
  const image = script.previousElementSibling, gif = atob(image.src.split(",")[1]), count = cuts.length - 1;
  const bar = document.createElement("div");
  bar.innerHTML = `<button style="width:5em">Pause</button> <input type="range" aria-label="Frame" value="0"
    max="${count - 1}" style="width:20em;vertical-align:middle"> <span></span>`;
  image.after(bar);
  const [button, slider, counter] = bar.children;
  const show = (at) => {
    image.src = "data:image/gif;base64," + btoa(gif.slice(0, cuts[0]) + gif.slice(cuts[at], cuts[at + 1]) + ";");
    slider.value = at;
    counter.textContent = `${at + 1} / ${count}`;
  };
  button.onclick = () => { button.textContent = button.textContent == "Play" ? "Pause" : "Play"; };
  slider.oninput = () => { button.textContent = "Play"; show(+slider.value); };
  setInterval(() => image.isConnected && button.textContent == "Pause" && show((+slider.value + 1) % count), delay);
})"""


@dataclass(frozen=True)
class Player:
    """Shows itself in a notebook. `gif` is the whole animation as a file; frame n is `gif[cuts[n] : cuts[n + 1]]`."""

    gif: bytes
    cuts: list[int]
    caption: str

    def __repr__(self) -> str:
        return "<Player>"

    def _repr_html_(self) -> str:
        source = f"data:image/gif;base64,{base64.b64encode(self.gif).decode()}"
        script = f"<script>{_SCRIPT}(document.currentScript, {self.cuts}, {MILLISECONDS})</script>"
        return f'<div><img alt="{html.escape(self.caption)}" src="{source}">{script}</div>'


@styled
def play(
    clips: Clips, titles: Sequence[str] | None = None, heat: Sequence[np.ndarray] | None = None, steps: int = 24
) -> Player:
    """Up to 12 clips side by side, each in `steps` frames. `heat` is (persons, frames, joints) for each clip."""
    names = titled(clips, titles, limit=12)
    columns, rows = min(4, len(clips)), -(-len(clips) // 4)
    figure = new_figure(max(3.6, 1.8 * columns), 0.3 + 1.9 * rows)
    panels = [(figure.add_subplot(rows, columns, n + 1), project(clip, clips.layout)) for n, clip in enumerate(clips)]
    for (axes, points), name in zip(panels, names, strict=True):
        corners = np.stack([np.nanmin(points, (0, 1, 2)), np.nanmax(points, (0, 1, 2))])
        reach = 0.54 * (np.ptp(corners, axis=0).max() or 1)
        axes.set(xlim=corners[:, 0].mean() + reach * np.array([-1, 1]), aspect="equal")
        axes.set(ylim=corners[:, 1].mean() + reach * np.array([-1, 1]))
        axes.set_title("\n".join(printable(line, 28) for line in name.splitlines()), fontsize=7.5)
        axes.set_axis_off()
    if heat is None:
        side_legend(figure)
    remark = "" if heat is None else " The hottest joints are red."
    finish(figure, None, f"Clips of {data_name(clips)}, each from its first frame to its last.{remark}")
    canvas: Any = figure.canvas
    canvas.draw()
    background, frames = canvas.copy_from_bbox(figure.bbox), []
    for moment in np.linspace(0, 1, steps):
        canvas.restore_region(background)
        for number, (axes, points) in enumerate(panels):
            frame = round(moment * (points.shape[1] - 1))
            draw(axes, points[:, frame], clips.layout, None if heat is None else heat[number][:, frame])
            for artist in sorted(axes.collections, key=lambda artist: artist.zorder):
                axes.draw_artist(artist)
                artist.remove()
        frames.append(np.array(canvas.buffer_rgba())[..., :3])
    return _gif(np.stack(frames), figure.caption)


def _gif(frames: np.ndarray, caption: str) -> Player:
    count, height, width, _ = frames.shape
    sheet = Image.fromarray(frames.reshape(-1, width, 3)).quantize(16, Image.Quantize.MAXCOVERAGE)
    images = [sheet.crop((0, number * height, width, (number + 1) * height)) for number in range(count)]
    header, _ = GifImagePlugin.getheader(images[0].copy(), info={"loop": 0, "optimize": False})
    parts = [b"".join(header), *(b"".join(GifImagePlugin.getdata(image, duration=MILLISECONDS)) for image in images)]
    return Player(b"".join(parts) + b";", list(accumulate(map(len, parts))), caption)
