import os
import subprocess
import sys

from tests.docs.pages import ROOT, blocks


def test_the_pages_tests_pass_with_no_server_in_the_environment(tmp_path):
    examples = blocks("docs/testing.md")
    for example in examples:
        example.write(tmp_path)
    env = {name: value for name, value in os.environ.items() if not name.endswith("_URL")} | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert f"{sum(example.text.count('def test_') for example in examples)} passed" in done.stdout, done.stdout
    assert done.returncode == 0, done.stdout
