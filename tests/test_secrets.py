"""What counts as a secret, and how a program's output loses it."""

import shlex

import pytest

from joulefront import secrets


@pytest.fixture(autouse=True)
def nothing_kept(monkeypatch):
    monkeypatch.setenv(secrets.VARIABLE, "")


def found_in(command):
    words = shlex.split(command)
    return [
        (name, word[start:end])
        for index, word in enumerate(words)
        for start, end, name in secrets.find(word, words[:index])
    ]


def test_names_of_secrets():
    names = """API_KEY HF_TOKEN PGPASSWORD MYSQL_PWD DB_PASS AWS_SECRET_ACCESS_KEY OPENAI_KEY
        SLURM_JWT OMPI_MCA_orte_precondition_transports FI_CXI_AUTH_KEY SECRET_KEY_BASE API_KEY_2
        --token --password --api-key --apiKey --client-secret -Ddb.password --license-key"""
    assert [name for name in names.split() if not secrets.is_secret_name(name)] == []


def test_ordinary_names():
    names = """TOKENIZERS_PARALLELISM PWD OLDPWD PATH SSH_AUTH_SOCK XAUTHORITY UCX_IB_PKEY KEYBOARD
        SORT_KEY TOKEN_LIMIT GIT_ASKPASS GIT_AUTHOR_NAME OMPI_MCA_btl_bypass --max-tokens --key
        --passes --tokens --eos-token --password-file --no-password --sort-key --input-key --author
        --bypass --low-pass"""
    assert [name for name in names.split() if secrets.is_secret_name(name)] == []


@pytest.mark.parametrize(
    ("command", "name", "value"),
    [
        ("p --token=s3cr3t -n 1", "TOKEN", "s3cr3t"),
        ("p --password 'two words' in.dat", "PASSWORD", "two words"),
        ("p '--password=a&b;c'", "PASSWORD", "a&b;c"),
        ("p -password 1234", "PASSWORD", "1234"),
        ("p https://me:p@ss@host/x", "PASSWORD", "p@ss"),
        ("p 'https://host/x?n=1&api_key=s3cr3t&m=2'", "API_KEY", "s3cr3t"),
        ("curl -H 'Authorization: Bearer s3cr3t'", "Authorization", "s3cr3t"),
        ("curl -u me:s3cr3t", "PASSWORD", "s3cr3t"),
        ("ipmitool -U me -P s3cr3t dcmi", "PASSWORD", "s3cr3t"),
        ("env API_KEY=s3cr3t p", "API_KEY", "s3cr3t"),
        ("sh -c 'p -v --token s3cr3t; q'", "TOKEN", "s3cr3t"),
        ("""p '{"n": 1, "password": "s3cr3t"}'""", "PASSWORD", "s3cr3t"),
        ("p hf_" + "a" * 34, "TOKEN", "hf_" + "a" * 34),
    ],
)
def test_secrets_in_arguments(command, name, value):
    assert found_in(command) == [(name, value)]


def test_ordinary_arguments():
    command = """p --max-tokens 100 --key x --passes 3 --pass 2 --auth none --token --verbose
        --private-key /dev/null https://host:8080/a@b ssh://git@host -u 1000:1000 -P 4 -p x"""
    assert found_in(command) == []


def test_output_loses_known_secrets_and_keeps_its_figures(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "inherited-value")
    monkeypatch.setenv("https_proxy", "http://me:gate99@proxy")
    secrets.keep(secrets.marker_of("PIN", "123456"), "123456")
    output = "xinherited-valuex gate99 pin=123456, norm 0.123456 1234567 123456.5 hunter2"
    assert secrets.blank(output, ["p", "--password", "hunter2"]) == (
        "x${MY_TOKEN}x ${PASSWORD} pin=${PIN}, norm 0.123456 1234567 123456.5 ${PASSWORD}"
    )


def test_a_line_for_show_names_variables():
    line = "./p --token abc --password=$MINE -n 3"
    assert secrets.masked(line) == "./p --token ${TOKEN} --password=$MINE -n 3"
