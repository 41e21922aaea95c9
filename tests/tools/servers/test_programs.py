import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ferryman.dev import programs
from tools.servers import NotInstalled, maven


@pytest.fixture
def install(monkeypatch, tmp_path):
    """An ordinary user with an empty cache, whose only programs are the scripts given to this function."""
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(maven, "java", lambda: tmp_path / "java")

    def install(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\necho >> '{tmp_path}/calls'\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return install


def test_program_that_cannot_be_had_names_its_package_and_each_obstacle(install):
    with pytest.raises(NotInstalled, match=r"(?s)apt-get install its-package.*root.*micromamba"):
        programs.require("absent", debian="its-package", conda="absent")


def test_conda_installs_once_into_the_users_cache(install, tmp_path):
    install("micromamba", 'mkdir -p "$4/bin" && touch "$4/bin/absent"')
    for _ in range(2):
        program = programs.require("absent", debian="absent", conda="absent")
        assert program.exists() and program.is_relative_to(tmp_path / "cache")
    assert (tmp_path / "calls").read_text() == "\n"


def test_jars_wanted_by_several_at_once_are_fetched_once(install, tmp_path):
    install("mvn", "sleep 0.1; mkdir out; touch out/a.jar")
    with ThreadPoolExecutor(4) as pool:
        [classpath] = set(pool.map(lambda _: maven.classpath("a", ["g:a:1"]), range(4)))
    assert Path(classpath).with_name("a.jar").exists()
    assert (tmp_path / "calls").read_text() == "\n"


def test_failed_download_is_explained_and_not_kept(install):
    install("mvn", "mkdir out; echo no route; exit 1")
    for _ in range(2):
        with pytest.raises(NotInstalled, match=r"(?s)could not fetch g:a:1.*no route"):
            maven.classpath("a", ["g:a:1"])


@pytest.mark.parametrize("consent", [None, "0", "1"])
def test_root_runs_apt_get_only_with_consent(install, monkeypatch, tmp_path, consent):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(programs, "_POLICY", tmp_path / "policy-rc.d")
    monkeypatch.delenv(programs.CONSENT_VARIABLE, raising=False)
    if consent:
        monkeypatch.setenv(programs.CONSENT_VARIABLE, consent)
    install("apt-get", f"touch '{tmp_path}/absent'; chmod +x '{tmp_path}/absent'")
    if consent == "1":
        assert programs.require("absent", debian="its-package") == tmp_path / "absent"
    else:
        with pytest.raises(NotInstalled, match=r"(?s)apt-get install its-package.*FERRYMAN_INSTALL_PACKAGES=1"):
            programs.require("absent", debian="its-package")
        assert not (tmp_path / "calls").exists()


def test_maven_and_conda_are_told_to_download_into_the_cache(install, tmp_path):
    install("mvn", f"mkdir out; echo \"$@\" > '{tmp_path}/maven'")
    install("micromamba", f"mkdir $4; echo $HOME > '{tmp_path}/conda'")
    maven.classpath("a", ["g:a:1"])
    programs.require("absent", debian="absent", conda="absent")
    assert f"-Dmaven.repo.local={tmp_path}/cache/ferryman/" in (tmp_path / "maven").read_text()
    assert (tmp_path / "conda").read_text().startswith(f"{tmp_path}/cache/ferryman/")
