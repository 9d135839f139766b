import io
import json
import os
import pickle
import re
import shutil
import struct
import zipfile
import zlib

import h5py
import ml_dtypes
import numcodecs
import numpy as np
import pytest
import safetensors.numpy
import tifffile
import torch
import zarr
from PIL import Image

import ndviz as nv
from ndviz.cli import main
from ndviz.sources.adapters import as_source
from tests.memory import memory_below
from tests.sources.foreign import assert_same_figures, noise, spoilt


def write_numpy(save):
    def write(path, x):
        with path.open("wb") as file:  # Given a name, NumPy would add its own suffix.
            save(file, x)

    return write


def write_hdf5(path, x):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=x, chunks=True)


def write_tiff(**options):
    def write(path, x):
        order = ">" if x.dtype.byteorder == ">" else "<"
        tifffile.imwrite(path, x, byteorder=order, photometric="minisblack", **options)

    return write


def write_zarr(version):
    return lambda path, x: zarr.create_array(path, data=x, zarr_format=version)


WRITERS = {
    "a.npy": write_numpy(np.save),
    "a.npz": write_numpy(lambda file, x: np.savez(file, x=x)),
    "packed.npz": write_numpy(lambda file, x: np.savez_compressed(file, x=x)),
    "a.safetensors": lambda path, x: safetensors.numpy.save_file({"x": x.astype("f4", "C")}, path),
    "a.h5": write_hdf5,
    "a.tif": write_tiff(),
    "packed.tiff": write_tiff(compression="zlib"),
    "plain.tiff": write_tiff(metadata=None, compression="zlib"),
}
FOLDERS = {"two.zarr": write_zarr(2), "three.zarr": write_zarr(3)}
IMAGES = {
    f"a.{suffix}": lambda path, x: Image.fromarray((x[0] * 50).astype("i2").astype("u1")).save(path)
    for suffix in ("png", "jpg", "gif", "bmp", "webp", "pgm")
}


def figures_in(path):
    loaded = nv.load(path)
    if not hasattr(loaded, "keys"):
        return nv.summarize(loaded)
    with loaded:
        assert nv.show(loaded).summaries["x"] == nv.summarize(loaded["x"])
        return nv.summarize(loaded["x"])


def refusal(path):
    with pytest.raises(ValueError) as caught:
        figures_in(path)
    message = str(caught.value)
    assert path.name in message and message.isprintable()
    return message


@pytest.mark.parametrize("name", WRITERS | FOLDERS)
@pytest.mark.parametrize(("dtype", "order"), [("<f4", "C"), (">f4", "F")])
def test_every_format_in_any_case_and_order(name, dtype, order, tmp_path):
    x, path = spoilt(5, 30, 40), tmp_path / name.upper()
    (WRITERS | FOLDERS)[name](path, x.astype(dtype, order))
    assert_same_figures(figures_in(path), x)
    assert_same_figures(figures_in(path.rename(tmp_path / "no suffix")), x)


@pytest.mark.parametrize("name", WRITERS | IMAGES)
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9])
def test_a_cut_file_is_refused_in_one_line(name, share, tmp_path):
    path = tmp_path / name
    (WRITERS | IMAGES)[name](path, noise(5, 100, 100))
    whole = path.read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    assert ("empty" in refusal(path)) == (share == 0)


@pytest.mark.parametrize("name", [*WRITERS, *IMAGES, "a.xyz", "a.zarr"])
def test_a_file_of_something_else_is_refused(name, tmp_path):
    (path := tmp_path / name).write_text("\x1b[31m just some notes\n" * 20)
    refusal(path)


def test_what_is_not_a_file(tmp_path):
    assert "folder" in refusal(tmp_path)
    with pytest.raises(FileNotFoundError, match=r"gone\.npy"):
        nv.load(tmp_path / "gone.npy")


def npy_claiming(shape):
    file = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue() + bytes(64)


def boastful_npz(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("x.npy", npy_claiming((2**27,)))
        file.infolist()[0].file_size = 2**31 - 1  # The zip's own directory agrees with the claim.


def boastful_safetensors(path):
    header = json.dumps({"x": {"dtype": "F32", "shape": [2**28], "data_offsets": [0, 2**30]}})
    path.write_bytes(struct.pack("<Q", len(header)) + header.encode() + bytes(64))


def boastful_tiff(path, compression=None):
    tifffile.imwrite(path, np.zeros((8, 8), "u1"), metadata=None, compression=compression)
    with tifffile.TiffFile(path, mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages[0].tags[tag].overwrite(15_000)


def boastful_png(path):
    Image.new("RGB", (8, 8)).save(path)
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", 9000, 9000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)


BOASTS = {
    "a.npy": lambda path: path.write_bytes(npy_claiming((2**27,))),
    "header.npy": lambda path: path.write_bytes(b"\x93NUMPY\x02\x00\xff\xff\xff\x7f{"),
    "a.npz": boastful_npz,
    "a.safetensors": boastful_safetensors,
    "a.tif": boastful_tiff,
    "packed.tif": lambda path: boastful_tiff(path, "zlib"),
    "a.png": boastful_png,
}


@pytest.mark.parametrize("name", BOASTS)
def test_a_header_that_claims_too_much_is_refused_before_any_allocation(name, tmp_path):
    BOASTS[name](path := tmp_path / name)
    with memory_below(2**24):
        assert re.search("header claims|not fully covered", refusal(path))


class Trap:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_nothing_is_unpickled(tmp_path):
    trap = Trap(tmp_path / "sprung")
    np.save(tmp_path / "a.npy", np.array([trap]))
    np.savez(tmp_path / "a.npz", x=np.array([trap]), fine=[1])
    torch.save(trap, tmp_path / "a.pt")
    torch.save(trap, tmp_path / "model.bin")
    codec = numcodecs.Pickle()
    zarr.create_array(tmp_path / "a.zarr", shape=1, dtype="u1", zarr_format=2, compressors=codec)
    (tmp_path / "a.zarr" / "0").write_bytes(pickle.dumps(trap))
    for name in ("a.npy", "a.pt", "model.bin", "a.zarr"):
        assert "pickle" in refusal(tmp_path / name)
    (tmp_path / "b.npy").write_bytes(pickle.dumps(trap))
    refusal(tmp_path / "b.npy")
    with nv.load(tmp_path / "a.npz") as archive:
        assert "never unpickles" in repr(nv.show(archive)) and archive["fine"] == 1
        with pytest.raises(ValueError, match=r"'x' in .* never unpickles"):
            archive["x"]
    assert not trap.path.exists()


def test_a_large_compressed_tiff_is_local_and_lazy(tmp_path, all_large):
    WRITERS["packed.tiff"](tmp_path / "a.tif", x := noise(5, 30, 40))
    loaded = nv.load(tmp_path / "a.tif")
    assert as_source(loaded).chunks == (1, 30, 40) and "on disk" in repr(nv.show(loaded))
    np.testing.assert_array_equal(loaded[3], x[3])


def test_a_users_own_store_that_is_deleted_or_cut_is_not_read_as_zeros(tmp_path):
    write_hdf5(tmp_path / "a.h5", noise(50, 100, 100))
    with h5py.File(tmp_path / "a.h5") as file:
        dataset = file["x"]
        os.truncate(tmp_path / "a.h5", 20_000)
        with pytest.raises(ValueError, match="cut short since"):
            nv.summarize(dataset)
    own = zarr.create_array(tmp_path / "a.zarr", data=np.ones(9))
    shutil.rmtree(tmp_path / "a.zarr")
    with pytest.raises(ValueError, match="deleted since"):
        nv.summarize(own)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_stale_consolidated_metadata_is_not_believed(tmp_path):
    array = zarr.create_group(tmp_path / "a.zarr").create_array("x", data=np.ones(3))
    zarr.consolidate_metadata(tmp_path / "a.zarr")
    array.append([np.nan])
    assert_same_figures(figures_in(tmp_path / "a.zarr"), np.array([1, 1, 1, np.nan]))


@pytest.mark.parametrize("base", [".", "a.zarr"])
def test_a_zipped_zarr_folder(base, tmp_path):
    zarr.create_group(tmp_path / "a.zarr").create_array("x", data=(x := spoilt(9, 9)))
    root = tmp_path / "a.zarr" if base == "." else tmp_path
    shutil.make_archive(tmp_path / "out" / "a.zarr", "zip", root, base)
    assert_same_figures(figures_in(tmp_path / "out" / "a.zarr.zip"), x)


def odd_hdf5(path):
    with h5py.File(path, "w") as file:
        file["x"], file["loop"] = [1], h5py.SoftLink("/loop")
        odd = file.create_dataset("odd", (4,), "f4", compression=305, allow_unknown_filter=True)
        odd.id.write_direct_chunk((0,), b"packed")
    return "lacks its filter"


def odd_zarr(path):
    group = zarr.create_group(path)
    group["x"], group["odd"] = np.ones(1), np.ones(2, "f2")
    metadata = path / "odd" / "zarr.json"
    metadata.write_text(metadata.read_text().replace("float16", "bfloat16"))
    return "bfloat16"


def odd_type(path):
    np.savez(path, x=[1], odd=np.ones(2, ml_dtypes.float8_e5m2))
    return "descr"


def odd_checksum(path):
    np.savez(path, x=[1], odd=np.full(9000, 7, "u1"))
    path.write_bytes(path.read_bytes().replace(b"\7\7PK", b"\7\0PK"))
    return "CRC"


ODD = {"a.h5": odd_hdf5, "a.zarr": odd_zarr, "a.npz": odd_type, "crc.npz": odd_checksum}


@pytest.mark.parametrize("name", ODD)
def test_one_odd_member_does_not_sink_the_rest(name, tmp_path, capsys):
    cause = ODD[name](tmp_path / name)
    assert main([str(tmp_path / name), "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["x"]["mean"] == 1 and cause in figures["odd"]["unread"]


def test_a_type_that_numpy_did_not_save_is_named(tmp_path):
    np.save(tmp_path / "a.npy", np.ones(3, ml_dtypes.bfloat16))
    assert "lost the type: if it was bfloat16" in repr(nv.show(nv.load(tmp_path / "a.npy")))


def test_a_tag_of_an_unknown_type_is_skipped(tmp_path):
    path, x = tmp_path / "a.tif", noise(4, 5)
    tifffile.imwrite(path, x, byteorder="<", extratags=[(65000, "H", 1, 7)])
    known, unknown = (struct.pack("<HH", 65000, kind) for kind in (3, 99))
    path.write_bytes(path.read_bytes().replace(known, unknown))
    np.testing.assert_array_equal(nv.load(path), x)


def test_an_archive_is_a_read_only_mapping_that_closes(tmp_path):
    np.savez(tmp_path / "a.npz", b=[1], a=np.zeros((0, 2)))
    with nv.load(tmp_path / "a.npz") as archive:
        assert (list(archive), "a" in archive, archive.get("c")) == (["b", "a"], True, None)
        with pytest.raises(TypeError):
            archive["c"] = 1
    archive.close()
    with pytest.raises(ValueError, match="closed"):
        archive["b"]


def test_groups_are_flattened_and_their_loops_are_not_followed(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["g/x"] = [1]
        file["g/loop"], file["alias"] = file["g"], h5py.SoftLink("/g/x")
        file["broken"] = h5py.SoftLink("/nowhere")
    zarr.create_group(tmp_path / "a.zarr").create_array("g/x", data=np.ones(1))
    for name, keys in (("a.h5", ["alias", "g/x"]), ("a.zarr", ["g/x"])):
        with nv.load(tmp_path / name) as archive:
            assert (list(archive), archive["g/x"][0]) == (keys, 1)


def test_images_give_their_colours_and_animations_every_frame(tmp_path):
    frames = [Image.new("RGB", (4, 3), colour) for colour in ("red", "blue")]
    frames[0].convert("P").save(tmp_path / "a.PNG")
    frames[0].save(tmp_path / "a.gif", save_all=True, append_images=frames[1:])
    Image.fromarray(np.full((3, 4), 60_000, "u2")).save(tmp_path / "deep.png")
    np.testing.assert_array_equal(nv.load(tmp_path / "a.PNG"), frames[0])
    np.testing.assert_array_equal(nv.load(tmp_path / "a.gif"), frames)
    assert nv.load(tmp_path / "deep.png")[0, 0] == 60_000


def test_a_tiff_of_several_series_is_a_mapping(tmp_path):
    for shape in ((5, 6), (2, 7, 8)):
        tifffile.imwrite(tmp_path / "a.tif", noise(*shape), append=True)
    with nv.load(tmp_path / "a.tif") as series:
        assert [x.shape for x in series.values()] == [(5, 6), (2, 7, 8)]


@pytest.mark.parametrize(("channels", "colour_type"), [(2, 4), (3, 2), (4, 6)])
def test_a_png_keeps_all_sixteen_bits(channels, colour_type, tmp_path):
    def part(name, data):
        return (
            struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        )

    x = np.random.default_rng(0).integers(0, 2**16, (5, 7, channels)).astype(">u2")
    pixels = x.view("u1")
    steps = np.diff(pixels, axis=1, prepend=np.uint8(0))  # Filter 1: from the pixel to the left.
    (tmp_path / "a.png").write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + part(b"IHDR", struct.pack(">IIBBBBB", 7, 5, 16, colour_type, 0, 0, 0))
        + part(b"IDAT", zlib.compress(b"".join(b"\1" + row.tobytes() for row in steps)))
        + part(b"IEND", b"")
    )
    np.testing.assert_array_equal(nv.load(tmp_path / "a.png"), x.astype("u2"), strict=True)


@pytest.mark.parametrize(("top", "dtype"), [(100, "u1"), (255, "u1"), (4095, "u2"), (65535, "u2")])
def test_a_pgm_keeps_its_stored_values(top, dtype, tmp_path):
    x = np.arange(top + 1).astype(dtype)
    size = f"{x.size} 1 {top}\n".encode()
    for data in (
        b"P5 " + size + x.astype(f">{dtype}").tobytes(),
        b"P2 " + size + b" ".join(b"%d" % n for n in x),
    ):
        (tmp_path / "a.pgm").write_bytes(data)
        np.testing.assert_array_equal(nv.load(tmp_path / "a.pgm"), x[None], strict=True)


def test_colours_that_would_lose_bits_are_refused(tmp_path):
    (tmp_path / "a.ppm").write_bytes(b"P6 1 1 65535\n" + bytes(6))
    assert "16-bit" in refusal(tmp_path / "a.ppm")


def test_a_cut_chunk_names_its_folder(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=np.ones(9), compressors=None)
    assert nv.load(tmp_path / "a.zarr/zarr.json").shape == (9,)
    (tmp_path / "a.zarr/c/0").write_bytes(bytes(8))
    refusal(tmp_path / "a.zarr")


def test_no_name_in_an_hdf5_file_goes_unlisted(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file[b"caf\xe9"], file["far"] = [7], h5py.ExternalLink("b.h5", "/x")
    with nv.load(tmp_path / "a.mat") as archive:
        assert (list(archive), archive["caf\\xe9"][0]) == (["caf\\xe9", "far"], 7)
        assert "link to another file" in repr(nv.show(archive))


def test_an_archive_counts_its_arrays(tmp_path):
    for count, start in ((1, "<1 array in "), (2, "<2 arrays in ")):
        np.savez(path := tmp_path / f"{count}.npz", *np.ones((count, 3)))
        with nv.load(path) as archive:
            assert repr(archive).startswith(start)


def test_a_path_in_place_of_an_array_points_to_load(tmp_path):
    path = tmp_path / "mask.npy"
    for call in (lambda: nv.show(path), lambda: nv.show(np.eye(3), overlay=path)):
        with pytest.raises(TypeError, match=re.escape(f"pass nv.load({str(path)!r})")):
            call()
