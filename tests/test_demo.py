import subprocess
import sys

from tests.processes import ROOT


def test_the_demo_plays_every_scene_and_ends():
    done = subprocess.run(
        [sys.executable, "-m", "examples.demo"], cwd=ROOT, capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "now has Mug in Kitchen" in done.stdout
