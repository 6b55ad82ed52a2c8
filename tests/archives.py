"""Makes archives: with the standard library, and with the real tools that this machine has."""

import io
import shutil
import subprocess
import tarfile
import warnings
import zipfile

# Each packs the working folder. `{}` is the archive.
_COMMANDS = {
    "zip.zip": ["zip", "-qr", "{}", "."],
    "zip without folders.zip": ["zip", "-qrD", "{}", "."],
    "zip as zip64.zip": ["zip", "-qr", "-fz", "{}", "."],
    "zip with data descriptors.zip": ["zip", "-qr", "-fd", "{}", "."],
    "jar.zip": ["jar", "cMf", "{}", "."],
    "tar.tar": ["tar", "cf", "{}", "."],
    "tar as pax.tar": ["tar", "--format=pax", "-cf", "{}", "."],
    "tar.tgz": ["tar", "czf", "{}", "."],
}
TOOLS = {name: command for name, command in _COMMANDS.items() if shutil.which(command[0])}


def pack_with_tool(name, folder, target):
    subprocess.run([word.format(target) for word in TOOLS[name]], cwd=folder, check=True)


def zip_of(members, method=zipfile.ZIP_DEFLATED):
    """`members` is a mapping or pairs, from a name or a `ZipInfo` to the content."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive, warnings.catch_warnings(action="ignore"):  # About repeated names.
        for name, content in _pairs(members):
            info = name if isinstance(name, zipfile.ZipInfo) else zipfile.ZipInfo("x")
            info.filename = info.filename if info is name else name  # The constructor would tidy it.
            archive.writestr(info, content, method)
    return buffer.getvalue()


def tar_of(members, compression=""):
    """`members` is a mapping or pairs, from a name or a `TarInfo` to the content."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in _pairs(members):
            info = name if isinstance(name, tarfile.TarInfo) else tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


PACKERS = {
    "deflated.zip": zip_of,
    "stored.ZIP": lambda members: zip_of(members, zipfile.ZIP_STORED),
    "bzip2.zip": lambda members: zip_of(members, zipfile.ZIP_BZIP2),
    "lzma.zip": lambda members: zip_of(members, zipfile.ZIP_LZMA),
    "plain.tar": tar_of,
    "a.tar.gz": lambda members: tar_of(members, "gz"),
    "a.tar.bz2": lambda members: tar_of(members, "bz2"),
    "a.tar.xz": lambda members: tar_of(members, "xz"),
    "decompressed by a browser.tar.gz": tar_of,
}


def _pairs(members):
    pairs = members.items() if isinstance(members, dict) else members
    return [(name, content.encode() if isinstance(content, str) else content) for name, content in pairs]
