"""The installed plugin of Snakemake, before and after it is taught to pass over a banner."""

import asyncio
import logging
import shlex
from types import SimpleNamespace

import pytest
from snakemake_interface_common.exceptions import WorkflowError

from joulefront.schedulers.slurm.plugin import ignore_banners
from slurm.releases import BANNER


@pytest.fixture
def plugin(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:  # on import it would ask any Slurm that is installed
        (tmp_path / "which").symlink_to("/bin/false")
        patch.setenv("PATH", str(tmp_path))
        import snakemake_executor_plugin_slurm as plugin
    ignore_banners()
    return plugin


@pytest.mark.parametrize("line", ["4711", "4711;c2", "Submitted batch job 4711 on cluster c2"])
def test_the_job_id_is_found(plugin, line):
    output = f"{BANNER}{line}\nYou have 12 jobs\n"
    with pytest.raises(WorkflowError):
        plugin.validation.validate_or_get_slurm_job_id(output.split(";")[0], output)
    assert plugin.validate_or_get_slurm_job_id(output.split(";")[0], output) == "4711"


def test_the_states_are_found_and_a_failure_is_still_one(plugin):
    def states(query, command):
        return asyncio.run(query(command, logging.getLogger()))[0]

    command = shlex.join(["printf", "%s", f"{BANNER}7|RUNNING\n8_1|CANCELLED by 0\n"])
    assert "7" not in states(plugin.job_status_query.query_job_status, command)
    assert states(plugin.query_job_status, command) == {"7": "RUNNING", "8_1": "CANCELLED by 0"}
    assert states(plugin.query_job_status, "false") is None


def test_only_a_failed_nodes_name_is_excluded(plugin):
    job = SimpleNamespace(resources={}, threads=1)
    given = dict.fromkeys(["run_uuid", "slurm_logfile", "comment_str", "account", "partition"], "x")
    arguments, failed = (job, given | {"workdir": ""}), {f"{BANNER}n[1-2]"}
    assert "Welcome" in plugin.submit_string.get_submit_command(*arguments, failed_nodes=failed)
    assert " --exclude=n[1-2] " in plugin.get_submit_command(*arguments, failed_nodes=failed)
