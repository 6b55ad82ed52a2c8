"""Runs Model Garden's converter without the import of its whole training stack, which only flatters it."""

import runpy
import sys
import types

import official

if __name__ == "__main__":
    vision = sys.modules["official.vision"] = types.ModuleType("official.vision")
    vision.__path__ = [f"{official.__path__[0]}/vision"]
    runpy.run_module("official.vision.data.create_coco_tf_record", run_name="__main__", alter_sys=True)
