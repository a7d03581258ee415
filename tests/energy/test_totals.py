from pytest import approx

from joulefront.energy.account import Energy
from joulefront.energy.totals import best, totals


def row(boundary, joules, source="powercap", channel="0", host="a", method="counter", **more):
    flags = more.pop("flags", ())
    return Energy(host, source, channel, boundary, method, "launch", 1.0, joules, flags, **more)


def formed(rows, hosts=("a",)):
    return [(total.boundary, total.energy_j) for total in totals(rows, hosts)]


CPU = [row("package", 100), row("package", 90, channel="1"), row("dram", 20)]
GPU = row("gpu", 300, "nvml")
MODEL = row("node", 7, "model", method="modelled")


def test_disjoint_parts_add_and_the_widest_measured_comes_first():
    overlapping = [row("core", 60), row("psys", 150), row("package", 191, "perf")]
    assert formed([MODEL, GPU, *overlapping, *CPU, row("node", 600, "ipmi")]) == [
        ("node", 600),
        ("package+dram+gpu", 510),
        ("package+gpu", 490),
        ("package+dram", 210),
        ("package", 190),
        ("node", 7),
        ("gpu", 300),
        ("dram", 20),
    ]


def test_a_module_already_holds_its_gpu():
    assert formed([row("module", 500, "acpi"), GPU]) == [("module", 500), ("gpu", 300)]


def test_modelled_and_measured_never_add():
    model = row("package", 50, "model", method="modelled")
    assert formed([model, GPU]) == [("package", 50), ("gpu", 300)]
    assert formed([row("node", 9, "ipmi", host="b"), MODEL], ["a", "b"]) == []


def test_a_model_calibrated_on_a_sum_keeps_that_boundary():
    assert formed([row("package+dram", 50, "model", method="modelled")]) == [("package+dram", 50)]


def test_a_sum_that_lacks_a_socket_or_a_host_is_not_formed():
    assert formed([*CPU, row("dram", None, channel="1")]) == [("package", 190)]
    assert formed([*CPU, row("package", 10, host="b")], ["a", "b"]) == [("package", 200)]
    assert formed(CPU, ["a", "b"]) == []


def test_another_source_stands_in_for_a_broken_one():
    assert formed([row("package", None), row("package", 80, "cray")]) == [("package", 80)]


def test_each_gpu_counts_once_by_its_best_method():
    power = [row("gpu", 280, "nvml", card, method="integrated") for card in "01"]
    (total,) = totals([*power, GPU], ["a"])
    assert (total.energy_j, total.method) == (580, "integrated")


def test_flags_and_systematic_errors_carry_into_the_sum():
    gpu = row("gpu", 300, "nvml", systematic=(0.9, 1.1), flags=("shared",))
    total = totals([row("package", 100, systematic=(1.0, 1.5)), gpu], ["a"])[0]
    assert (total.source, total.flags) == ("powercap+nvml", ("shared",))
    assert total.systematic == approx((370 / 400, 480 / 400))
    assert totals([*CPU, gpu], ["a"])[0].systematic is None


def test_the_best_total_suits_the_work():
    def quoted(rows, uses_gpu):
        total = best(totals(rows, ["a"]), uses_gpu)
        return total and total.energy_j

    assert quoted([*CPU, GPU, MODEL], True) == 510
    assert quoted([*CPU, GPU, MODEL], False) == 210
    assert quoted([GPU, MODEL], True) == 300
    assert quoted([GPU, MODEL], False) == 7
    assert quoted([GPU], False) is None
    slow = row("node", 999, "ipmi", flags=("short",))
    assert quoted([*CPU, slow], False) == 210
    assert quoted([slow, MODEL], False) == 999
