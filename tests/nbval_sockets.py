"""A pytest plugin: nbval's kernels, which start side by side, use socket files and so cannot race for ports."""

import nbval.kernel

from skelgcn.reproduce import PrivateSockets

nbval.kernel.KernelManager = PrivateSockets
