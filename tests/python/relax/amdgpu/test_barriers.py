"""Barriers wait for shared memory, in the real assembly of each architecture."""

import os

import pytest

from support.assembly import BARRIER, SHARED_LOAD, SHARED_STORE, waits
from support.processes import REPOSITORY, last_json, run_python

ARCHITECTURES = [
    *("gfx908", "gfx90a", "gfx942", "gfx950"),
    *("gfx1030", "gfx1100", "gfx1102", "gfx1151", "gfx1200", "gfx1201"),
]


@pytest.fixture(scope="module")
def compiled():
    source = """
        import json, sys, tvm, tvm_miopen_fix
        from tvm import relax, te
        from support.relax_models import kernel_source, module, nn

        def scheduled_sum(threads):
            x, k = te.placeholder((4, 1024)), te.reduce_axis((0, 1024))
            y = te.compute((4,), lambda i: te.sum(x[i, k], axis=k), name="y")
            schedule = tvm.s_tir.Schedule(te.create_prim_func([x, y]))
            rows, terms = schedule.get_loops("y")
            schedule.bind(rows, "blockIdx.x")
            schedule.bind(schedule.split(terms, [None, threads])[1], "threadIdx.x")
            return schedule.mod

        def assembly(mod, target):
            return kernel_source(tvm.compile(mod, target), "asm")

        def plain(arch, **more):
            return tvm.target.Target({"kind": "rocm", "mcpu": arch, **more})

        network = module(lambda x: relax.op.sum(nn.log_softmax(x), axis=1), (4, 4096))
        found = {}
        for arch in sys.argv[1:]:
            found[arch] = [assembly(mod, plain(arch)) for mod in (network, scheduled_sum(256))]
        try:
            assembly(scheduled_sum(64), plain("gfx1100", mattr=["+wavefrontsize64"]))
        except ValueError as error:
            found["refusal"] = str(error)
        sync = tvm.ir.Op.get("tirx.tvm_storage_sync")
        sync.set_attr("rocm.FLowerIntrinsic", lambda call: call, 99)
        found["unfenced"] = assembly(scheduled_sum(256), tvm_miopen_fix.target("gfx942"))
        print(json.dumps(found))
    """
    # This keeps an older TVM version on the path, where one is being tested.
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), f"{REPOSITORY}/tests"]))
    return last_json(run_python(source, *ARCHITECTURES, on_host=True, env={"PYTHONPATH": path}))


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_every_barrier_follows_a_wait(compiled, arch):
    for assembly in compiled[arch]:
        assert set(waits(assembly, f"{SHARED_STORE}|{SHARED_LOAD}", BARRIER)) == {True}
        assert "s_swappc" not in assembly  # The barriers are inlined.


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_lanes_of_one_wavefront_wait_for_each_other_too(compiled, arch):
    assert set(waits(compiled[arch][1], SHARED_STORE, SHARED_LOAD)) == {True}


def test_tvms_own_barriers_do_not_wait(compiled):
    assert False in waits(compiled["unfenced"], SHARED_STORE, BARRIER)


def test_shuffles_across_64_lanes_are_refused_on_rdna(compiled):
    assert "+wavefrontsize64" in compiled["refusal"]
