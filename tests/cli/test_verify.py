import json
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

from markov_exact.arithmetic.input.parameters import Beta
from markov_exact.claims.verification import verify
from markov_exact.cli import main

W = 'model = "ga", landscape = [1, 0], M = 2, w = "1/2"'


def claim(name, statement, extra="", mu="(0, 1/2]"):
    head = f"[[claim]]\nid = '{name}'\nstatement = \"{statement}\"\n{extra}"
    return f'{head}\nover = {{ {W}, mu = "{mu}" }}\n'


TRUE, FALSE = claim("true", "pi_has_optimum >= 3/4"), claim("false", "gap >= 3*mu")
POLE, EMPTY = (
    claim("pole", "1/(4*mu - 1)**2 + gap > 0"),
    claim("empty", "gap > 0", 'hypotheses = "M > 2"'),
)


@pytest.fixture
def run(tmp_path, capsys):
    def command(text, *options):
        path = tmp_path / "my.claims.toml"
        path.write_text(f"version = 1\n{text}")
        status = main(["verify", str(path), "--workers", "1", *map(str, options)])
        return status, *capsys.readouterr()

    return command


@pytest.mark.parametrize(
    ("text", "expected", "words"),
    [
        (TRUE, 0, "1 claim: 1 proved"),
        (TRUE + FALSE + POLE, 1, "false: refuted: it fails: gap >= 3*mu"),
        (TRUE + POLE, 3, "mu = 1/4"),
        (FALSE + EMPTY, 2, "No instance satisfies the hypotheses"),
        (claim("a", "gap >= 3*mu", 'expect = "refuted"'), 0, "refuted, as expected"),
        (claim("a", "gap >= mu", 'expect = "refuted"'), 1, "proved, expected refuted"),
        (claim("a", "gap >= mu", 'expect = "proved"', "1/3"), 3, "checked, expected proved"),
        (claim("a", "gaps >= mu"), 2, "did you mean 'gap'"),
    ],
)
def test_exit_statuses(run, text, expected, words):
    status, out, err = run(text)
    assert status == expected and words in out + err and "Traceback" not in err


def test_json(run):
    _, out, _ = run(TRUE + FALSE, "--json", "--cross-check", "--digits", 40)
    true, false = json.loads(out)["claims"]
    assert (true["id"], true["status"], true["tightest"]["left"]) == ("true", "proved", "3/4")
    assert (false["status"], false["counterexample"]["at"]["mu"]) == ("refuted", "1/3")
    assert true["cross_check"]["outcome"] == false["cross_check"]["outcome"] == "agrees"


def test_list_and_explain(run):
    text = claim("one", "gap >= mu", 'explanation = "Because."') + FALSE
    status, out, _ = run(text, "--list")
    assert status == 0 and "gap >= 3*mu" in out and "refuted" not in out
    status, out, _ = run(text, "--explain", "one")
    assert status == 0 and "Explanation: Because." in out and "mu in (0, 1/2]" in out
    assert "did you mean 'one'" in run(text, "--explain", "onne")[2]


def test_the_catalogue_is_the_default(capsys):
    assert main(["verify", "--list", "--json"]) == 0
    assert "overlap-gap-bound" in [x["id"] for x in json.loads(capsys.readouterr().out)["claims"]]
    assert main(["verify", "overlap-gap-bond"]) == 2
    assert "did you mean 'overlap-gap-bound'" in capsys.readouterr().err


def test_text_stays_text_in_every_table(run, tmp_path):
    files = {kind: tmp_path / f"out.{kind}" for kind in ("junit", "markdown", "latex")}
    name = r"<b>|[x](y) \input{z} 5% & $a_b$"
    options = [part for kind, path in files.items() for part in (f"--{kind}", path)]
    assert run(claim(name, "gap >= mu") + FALSE + EMPTY, *options)[0] == 2
    suite = ElementTree.parse(files["junit"]).find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert suite[0].get("name") == name
    assert (
        r"| &lt;b&gt;\|\[x\](y) \\input\{z\} 5% &amp; \$a\_b\$ |" in files["markdown"].read_text()
    )
    latex = files["latex"].read_text().replace(r"\?", "")
    assert r"\textbackslash{}input\{z\} 5\% \& \$a\_b\$ & \raggedright" in latex


def test_a_baseline(run, tmp_path, monkeypatch):
    baseline = tmp_path / "results.json"
    other = claim("other", "gap >= mu")
    baseline.write_text(run(TRUE + other, "--json")[1])

    def against(text, *options):
        status, _, err = run(text, "--baseline", baseline, *options)
        return status, err

    assert against(TRUE + other + claim("new", "gap > 0")) == (0, "")
    assert against(TRUE, "true") == (0, "")
    for text, words in [
        (TRUE, "other: it is in the baseline"),
        (TRUE + claim("other", "gap >= mu", mu="1/3"), "was proved and is now checked"),
        (TRUE.replace("[1, 0]", "[2, 0]") + other, "no longer computed"),
    ]:
        status, err = against(text)
        assert status == 1 and words in err
    factor = Beta.factor
    monkeypatch.setattr(Beta, "factor", lambda self, x: factor(self, 2 * x if x.value else x))
    status, err = against(TRUE + other)
    assert status == 1 and "true: pi_has_optimum at landscape" in err
    status, _, err = run(claim("a", "pi_has_optimum > 1/2", mu="1/10"), "--cross-check")
    assert status == 2 and "The second opinion differs: pi_has_optimum" in err
    baseline.write_text('{"claims": 3}')
    assert against(TRUE)[0] == 2


@pytest.fixture
def mixed(tmp_path):
    path = tmp_path / "mixed.claims.toml"
    path.write_text(f"version = 1\n{TRUE}{FALSE}{POLE}{EMPTY}")
    return path


def test_processes_and_threads_give_the_serial_results(mixed):
    serial = verify(mixed, cross_check=True).to_json()
    assert verify(mixed, cross_check=True, workers=2).to_json() == serial
    with ThreadPoolExecutor(2) as pool:
        assert verify(mixed, cross_check=True, executor=pool).to_json() == serial


@pytest.mark.slow
def test_a_dask_cluster_gives_the_serial_results(mixed, capsys):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        for claims in (str(mixed), "Kernel"):
            main(["verify", claims, "--json", "--scheduler", cluster.scheduler_address])
            assert json.loads(capsys.readouterr().out) == verify(claims).to_json()


def test_many_claims_fit_the_screen_with_titles_domains_and_a_legend(capsys):
    assert main(["verify", "Kernel", "kappa-bound", "--workers", "1"]) == 0
    out = capsys.readouterr().out
    assert max(map(len, out.splitlines())) <= 100
    assert out.startswith("Kernel\n") and "\nSpectrum\n" in out
    assert (
        "mutation-tensor: Mutation is a Kronecker power" in out
        and "on: the matrices of d <= 6" in out
    )
    assert out.count("mu in (0, 1/2]") == 2  # neither is cut by the end of a line
    assert "\nproved: true on" in out and "\nrefuted:" not in out


def test_every_claim_of_the_catalogue_has_a_title(capsys):
    assert main(["verify", "--list", "--json"]) == 0
    assert all(claim["title"] for claim in json.loads(capsys.readouterr().out)["claims"])
