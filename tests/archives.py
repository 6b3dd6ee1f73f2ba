"""Small archives in the file formats of NTU RGB+D and UAV-Human. Their skeletons are made up."""

import zipfile
from itertools import product
from pathlib import Path

import numpy as np

from skelgcn.layout import Layout

EXCLUSIONS = "NTU_RGBD120_samples_with_missing_skeletons.txt"
FIRST_ID = 72057594037930243


def figure(layout="ntu25", frames=20, action=0, seed=0, x=0.0):
    """(frames, joints, 3): an upright cloud of joints, 3 m away, in which `action` decides which joints swing."""
    joints, random = len(Layout.of(layout)), np.random.default_rng(seed)
    rest = np.random.default_rng(0).uniform([-0.25, -0.8, -0.1], [0.25, 0.8, 0.1], (joints, 3))
    swing = np.random.default_rng(1 + action).normal(0, 0.12, (joints, 3))
    phase = np.sin(np.linspace(0, np.pi, frames))[:, None, None]
    return (rest + swing * phase + random.normal(0, 0.005, (frames, joints, 3)) + [x, 0, 3]).round(4)


def pixels(layout="coco17", **keywords):
    """(frames, joints, 2): `figure` in an image, y down."""
    return (figure(layout, **keywords)[..., :2] * [200, -200] + [960, 540]).round(2)


def skeleton_text(frames, rest="250.1 200.2 1000.3 500.4 0.1 0.2 0.3 0.4 2"):
    """A file's text from its frames, each a list of (id, joints). `rest` follows the coordinates of each joint."""
    lines = [str(len(frames))]
    for bodies in frames:
        lines.append(str(len(bodies)))
        for id, joints in bodies:
            lines += [f"{id} 0 1 1 1 1 0 0.02 -0.1 2", str(len(joints))]
            lines += [" ".join([*map(str, joint), rest]).strip() for joint in np.asarray(joints).tolist()]
    return "\n".join(lines) + "\n"


def ntu_text(*persons):
    """A .skeleton file's text for persons, each (frames, 25, 3)."""
    return skeleton_text([list(enumerate(bodies, FIRST_ID)) for bodies in zip(*persons, strict=True)])


def uav_text(*persons):
    """A UAV-Human file's text for persons, each (frames, 17, 2)."""
    return skeleton_text([[(0, body) for body in bodies] for bodies in zip(*persons, strict=True)], rest="0")


def write_zip(path, files):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return Path(path)


def write_exclusions(folder, ids=()):
    """The exclusion list. With one beside an NTU archive, loading does not try to download it."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    (Path(folder) / EXCLUSIONS).write_text("\n".join(["These clips have missing skeletons.", "", *ids]) + "\n")


def write_ntu(folder, actions=(1, 2, 3, 55), subjects=(1, 2, 3, 4, 6), setups=(1, 2), cameras=(1, 2), excluded=()):
    """Write NTU60's zip and an exclusion list into `folder`; return the zip."""
    files = {}
    for seed, (setup, camera, subject, action) in enumerate(product(setups, cameras, subjects, actions)):
        places = (-0.6, 0.6) if 50 <= action <= 60 or action >= 106 else (0,)
        persons = [figure("ntu25", 16 + seed % 9, action, 2 * seed + (x > 0), x) for x in places]
        files[f"nturgb+d_skeletons/S{setup:03}C{camera:03}P{subject:03}R001A{action:03}.skeleton"] = ntu_text(*persons)
    write_exclusions(folder, excluded)
    part = "s001_to_s017" if max(setups) <= 17 else "s018_to_s032"
    return write_zip(Path(folder) / f"nturgbd_skeletons_{part}.zip", files)


def write_ntu120(folder):
    """Write both of NTU120's zips into `folder`; return the folder, which serves as the source."""
    write_ntu(folder, actions=(1, 2, 55))
    write_ntu(folder, actions=(61, 120), subjects=(41, 45, 46), setups=(18, 19))
    return Path(folder)


def uav_name(subject, action, repeat=0):
    return f"P{subject:03}S00G10B00H10UC022000LC021000A{action:03}R{repeat}_09131758"


def write_uav(folder, actions=(0, 1, 2, 79), subjects=(0, 1, 2, 3, 5, 6), repeats=3):
    """Write UAV-Human's zip into `folder`; return the zip."""
    files = {}
    for seed, (subject, action, repeat) in enumerate(product(subjects, actions, range(repeats))):
        places = (-0.6, 0.6) if 74 <= action <= 98 else (0,)
        persons = [pixels(frames=16 + seed % 9, action=action, seed=2 * seed + (x > 0), x=x) for x in places]
        files[f"Skeleton/{uav_name(subject, action, repeat)}.txt"] = uav_text(*persons)
    return write_zip(Path(folder) / "Skeleton.zip", files)
