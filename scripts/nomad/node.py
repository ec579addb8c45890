"""One node, on one version of Nomad: what it detects alone, and what `truehz apply` changes."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from rig import SYSTEM_PATH, VERSION, Nomad, base_config, check, job_file, run, truehz_json, wait_for

# No real processor is near either.
TOO_LOW, TOO_HIGH = 150, 9000


class Node:
    def __init__(self, folder: Path) -> None:
        self.folder, self.nomad, self.boots = folder, Nomad(), count()
        self.config, self.bin, self.unit = folder / "nomad.d", folder / "bin", folder / "nomad.service.d"
        self.config.mkdir(parents=True)
        self.bin.mkdir()
        self.claim(None)

    def claim(self, mhz: int | None) -> None:
        """What dmidecode tells both Nomad and truehz."""
        text = f"Processor Information\n\tCurrent Speed: {mhz} MHz\n" if mhz else "# No SMBIOS nor DMI entry point found, sorry.\n"
        (self.folder / "dmidecode.txt").write_text(text)
        (self.bin / "dmidecode").write_text(f"#!/bin/sh\ncat {self.folder}/dmidecode.txt\n")
        (self.bin / "dmidecode").chmod(0o755)

    def truehz(self, *arguments: object) -> Any:
        return truehz_json(*arguments, "--cpus", "all", "--nomad-version", VERSION, "--dmidecode", self.folder / "dmidecode.txt")

    def apply(self, *arguments: str) -> int:
        return int(self.truehz("apply", "--config-dir", self.config, "--unit-dir", self.unit, *arguments)["total_compute_mhz"])

    def state(self) -> str:
        """The tolerance is wide, since this machine's clock is no part of the check."""
        return str(truehz_json("status", "--config-dir", self.config, "--tolerance", "60%", env=self.nomad.env, code=None)["state"])

    @contextmanager
    def booted(self) -> Iterator[Any]:
        """Starts the agent as systemd would: with the unit's PATH, in which `bin` stands for the system's folders."""
        folder = self.folder / f"boot-{next(self.boots)}"
        unit = self.unit / "truehz.conf"
        first = re.findall(r'"PATH=([^:]*):', unit.read_text()) if unit.exists() else []
        configs = [base_config(folder), *([self.config] if any(self.config.iterdir()) else [])]
        self.nomad("config", "validate", *configs)
        with self.nomad.agent(folder, *configs, path=":".join([*first, str(self.bin), SYSTEM_PATH])):
            yield self.nomad.ready_nodes(1)[0]
            self.nomad.purge_jobs()

    def places(self, resources: str) -> bool:
        """Whether a job runs. If not, it must be for want of CPU."""
        mark = self.folder / f"ran-{next(self.boots)}"
        done = self.nomad("job", "run", job_file(self.folder, mark.name, resources, f"touch {mark}"), code=None)
        if 'Dimension "cpu" exhausted' in done.stdout:
            return False
        check("the exit code of nomad job run", done.returncode, 0)
        return wait_for("the job to run", mark.exists)


def total(node: Any) -> int:
    return int(node["NodeResources"]["Cpu"]["CpuShares"])


@contextmanager
def cpuinfo_saying(mhz: int, folder: Path) -> Iterator[None]:
    """Nomad 1.6 never asks dmidecode, and a steady total here makes a prediction exact on any machine."""
    (folder / "cpuinfo").write_text(re.sub(r"(cpu MHz\s*:).*", rf"\1 {mhz}.600", Path("/proc/cpuinfo").read_text()))
    run("mount", "--bind", folder / "cpuinfo", "/proc/cpuinfo")
    yield
    run("umount", "/proc/cpuinfo")


def check_status(node: Node) -> None:
    check("status", node.state(), "in-force")
    rival, drop_in = node.config / "zzz.json", node.config / "zz-truehz.json"
    rival.write_text('{"client": {"cpu_total_compute": 1234,}, "client": {"enabled": true}}')
    check("status beside a later file", node.state(), "overridden")
    rival.unlink()
    before = drop_in.read_bytes()
    node.apply("--total-mhz", "777", "--duration", "50ms")
    check("status after a change", node.state(), "restart-pending")
    drop_in.write_bytes(before)


def exercise(node: Node) -> None:
    name = f"Nomad {VERSION}"
    with cpuinfo_saying(TOO_LOW + 20, node.folder):
        for claim in (None, TOO_LOW):
            node.claim(claim)
            predicted = node.truehz()["nomad"]
            with node.booted() as found:
                check(f"{name} alone detects what was predicted from {predicted['source']}", total(found), predicted["detected_mhz"])
                too_much = f"cpu = {total(found) + 100}"
                if claim:
                    check(f"{name} under a low claim places the job", node.places(too_much), False)
        applied = node.apply("--gpus")
        with node.booted() as found:
            check(f"{name} reports the applied total and its meta", (total(found), found["Meta"]["truehz.format"]), (applied, "1"))
            check(f"{name} after apply places the job", node.places(too_much), True)
            check_status(node)
        check(f"{name} status with the agent gone", node.state(), "agent-unreachable")
    if VERSION.startswith("1.6"):
        return

    node.claim(TOO_HIGH)
    for arguments, is_placed in (([], False), (["--per-core"], True)):
        applied = node.apply(*arguments)
        with node.booted() as found:
            check(f"{name} reports the applied total", total(found), applied)
            every_core = f"cores = {found['Attributes']['cpu.reservablecores']}"
            check(f"{name} under a high claim places {every_core} after apply {arguments}", node.places(every_core), is_placed)


def main() -> None:
    # Nomad asks dmidecode only where there is no cpufreq. Each CPU's folder is a link into this one.
    if (cpufreq := Path("/sys/devices/system/cpu/cpufreq")).is_dir():
        run("mount", "-t", "tmpfs", "none", cpufreq)
    with tempfile.TemporaryDirectory() as scratch:
        exercise(Node(Path(scratch)))


if __name__ == "__main__":
    main()
