"""Packs the working tree, and installs it into new environments outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig

from uv import find_uv_bin

from tests.workspace import REPOSITORY


def run(*command, cwd, status=0):
    """Runs a command without Python's variables, which could lead it to the checkout."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True, timeout=1800)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def make_packages(folder):
    """Returns a wheel, an sdist and a git address of the working tree, with the changes that are not yet committed."""
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=REPOSITORY).stdout
    for name in names.split("\0"):
        if (REPOSITORY / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name)
    for command in (["init"], ["add", "."], ["commit", "--message=test"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *command, cwd=folder)
    run(find_uv_bin(), "build", "--python", sys.executable, cwd=folder)  # The wheel is built from the sdist.
    [wheel], [sdist] = folder.glob("dist/*.whl"), folder.glob("dist/*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{folder.as_uri()}"}


def install(folder, *arguments):
    """Makes an environment in `folder`, passes `arguments` to the installer, and returns the environment's bin/."""
    run(find_uv_bin(), "venv", "--python", sys.executable, "venv", cwd=folder)
    run(find_uv_bin(), "pip", "install", "--python", "venv/bin/python", *arguments, cwd=folder)
    return folder / "venv" / "bin"


def install_oldest(folder, clone, wheel, *extras):
    """Installs the oldest release that setup.py allows of each library. uv would not count a wheel's as direct."""
    wanted = ["--requirements", clone / "setup.py", *(f"--extra={extra}" for extra in extras)]
    return install(folder, "--resolution=lowest-direct", *wanted, wheel)


def install_with_our_libraries(folder, package):
    """Installs only `package`, and lends it this environment's libraries, which are compiled already."""
    programs = install(folder, "--no-deps", package)
    (site_packages(programs) / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return programs


def site_packages(programs):
    [folder] = programs.parent.glob("lib/*/site-packages")
    return folder
