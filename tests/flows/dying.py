"""Works the example's runs in a row of processes. Each is killed one step later than the last."""

import os
import signal
import sys
from dataclasses import replace

import psycopg2

from ferryman.config.loading import adopt, read_settings
from ferryman.flows import engine
from ferryman.flows.steps import LIBRARY
from ferryman.store.jobs import runs
from ferryman.testing import in_process
from ferryman.transports.memory import Memory


def work_and_die(settings, step, committed):
    def die_at(real, matches):
        def call(*arguments):
            real(*arguments)
            if matches(*arguments):
                os.kill(os.getpid(), signal.SIGKILL)

        return call

    if committed:
        engine.Attempt.make = die_at(engine.Attempt.make, lambda attempt: attempt._step.id == step)
    else:
        runs.add_step = die_at(runs.add_step, lambda job, number, record, *_: f'"step":"{step}"' in record)
    in_process.drain(adopt(settings), "jobs")
    os._exit(1)


if __name__ == "__main__":
    settings = replace(read_settings(), brokers={"main": Memory()})
    for use in LIBRARY.values():
        engine.find(use.function)
    for step in sys.argv[1:]:
        for committed in (False, True):
            if not (child := os.fork()):
                work_and_die(settings, step, committed)
            assert os.waitpid(child, 0)[1] == signal.SIGKILL, (step, committed)
            connection = psycopg2.connect(os.environ["DATABASE_URL"])
            connection.cursor().execute("update ferryman.worker set expires_at = now(); commit")
            connection.close()
