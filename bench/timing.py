"""Times commands against each other."""
import os
import shutil
import subprocess
import time


def time_once(program: str, argv: list[str], environment: dict[bytes, bytes], null: int) -> float:
    """Bare posix_spawn and waitpid: any cost of the loop lands on both sides and pulls a ratio towards 1."""
    streams = [(os.POSIX_SPAWN_DUP2, null, 0), (os.POSIX_SPAWN_DUP2, null, 1)]
    start = time.perf_counter_ns()
    _, status = os.waitpid(os.posix_spawn(program, argv, environment, file_actions=streams), 0)
    elapsed = time.perf_counter_ns() - start
    if status != 0:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), argv)
    return elapsed / 1e6


def alternate(commands: list[list[str]], rounds: int, warm_up: int = 5, pause: float = 0) -> list[list[float]]:
    """Each command's times in milliseconds.

    The kernel tears namespaces down after their process has gone, at the next run's expense.
    Reversing the order every round makes the first and last command pay that alike. With a `pause`, in
    seconds, neither does.
    """
    programs = [shutil.which(argv[0]) or argv[0] for argv in commands]
    environment = dict(os.environb)
    times: list[list[float]] = [[] for _ in commands]
    order = list(range(len(commands)))
    with open(os.devnull, "r+b") as null:
        for _ in range(warm_up + rounds):
            for index in order:
                if pause:
                    time.sleep(pause)
                times[index].append(time_once(programs[index], commands[index], environment, null.fileno()))
            order.reverse()
    return [samples[warm_up:] for samples in times]
