import subprocess
import sys

from tools.servers import free_port


def test_a_port_is_not_given_to_another_process_before_its_server_listens():
    port = free_port()
    code = f"from ferryman.dev import ports; ports._PORTS = range({port}, {port + 1}); ports.free_port()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert "no free port" in done.stderr
