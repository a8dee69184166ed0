import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack

import httpx2
import openapi_spec_validator
import pytest

from node import Workspace
from node.operations.registry import operations
from tests.kit import refused
from tests.node.api.clients import listen, over_stdio
from tests.world import run, run_json

HOSTILE = "[bold]\x1b[2J\u202e"

WRITER = """
import os
from node import Workspace
with Workspace(os.environ["HOME_"], channel="cli") as workspace:
    for number in range(40):
        workspace.call("new", kind="note", title=f"{os.getpid()} {number}")
        workspace.call("edit", id=os.environ["SHARED"], facets={f"p{os.getpid()}": number + 1})
"""


@pytest.fixture
def node(world, team):
    return listen(world, team.home)


@pytest.mark.slow
async def test_eight_processes_of_every_kind_write_at_once_and_lose_nothing(team, ann, node):
    shared, added = ann.new(title="Shared"), ann.call("agent_add", name="bot")
    environment = {"HOME_": str(team.home), "SHARED": shared, "TIDINGS_HOME": str(team.home)}
    far = {"TIDINGS_URL": node.url, "TIDINGS_TOKEN": added["token"]}

    async def over_mcp(agent, name):
        for number in range(40):
            assert "error" not in await agent.use("new", kind="note", title=f"{name} {number}")
            assert "error" not in await agent.use("edit", id=shared, facets={name: number + 1})

    async with AsyncExitStack() as stack:
        agents = [await stack.enter_async_context(over_stdio(added)) for _ in range(2)]
        with ThreadPoolExecutor(6) as pool:
            how = [{"prelude": WRITER, "env": environment | more} for more in ({}, {}, {}, {}, far, far)]
            commands = [pool.submit(run_json, "new", "task", "--title", "Last", **each) for each in how]
            await asyncio.gather(*map(over_mcp, agents, "ab"), *map(asyncio.wrap_future, commands))
    titles = ann.titles(kind="note", limit=1000)
    assert len(set(titles)) == len(titles) == 8 * 40 + 1
    assert list(ann.show(shared)["facets"].values()) == [40] * 8
    assert {each["channel"] for each in ann.call("changes", since=2, limit=1000)["items"]} == {"cli", "http", "mcp"}


def test_the_http_api_is_as_its_document_says_and_needs_a_token(team, ann, node):
    ben, agent = team.member("ben"), team.agent("bot")
    with httpx2.Client(base_url=node.url, trust_env=False) as http:

        def post(name, token, body=b"{}", path="/v1/operations/"):
            answer = http.post(path + name, content=body, headers={"Authorization": f"Bearer {token}"} if token else {})
            return answer.status_code, answer.json().get("error", {}).get("code")

        document = http.get("/openapi.json").json()
        openapi_spec_validator.validate(document)
        assert {path.rsplit("/")[-1] for path in document["paths"]} == {
            n for n, o in operations().items() if not o.owner
        }
        assert post("whoami", None) == post("whoami", "x") == post("mcp", None, path="/") == (401, "token_unknown")
        assert post("verify", ben.token) == post("mcp", ben.token, path="/") == (403, "denied")
        assert post("alarms_save", ben.token, b'{"id": 1, "file": "/x"}') == (403, "denied")
        assert post("absent", ben.token) == (404, "operation_unknown")
        for body in (b"[]", b"{", b"\xff", b"[" * 100_000, rb'{"kind": "note", "title": "\ud800"}'):
            assert post("new", agent.token, body) == (400, "input_invalid")
        assert post("new", agent.token, b'{"kind": "note", "title": "T", "facets": {"price": 3.10}}') == (200, None)
        assert http.get("/healthz").status_code == 200
    assert ann.titles(facets={"price": "3.10"}) == ["T"]
    assert node.stop() == 0
    assert ben.token not in node.log.read_text()


def test_a_teammate_uses_the_same_commands_by_url_and_every_view_prints(team, ann, node, tmp_path):
    ben = team.member("ben")
    environment = {"TIDINGS_URL": node.url, "TIDINGS_TOKEN": ben.token, "TIDINGS_HOME": str(tmp_path / "none")}
    (tmp_path / "rules.toml").write_text('[[rule]]\naction = "hold"\n')
    added = run_json("agent", "add", "bot", env=environment)
    assert added["mcp"]["mcpServers"]["tidings"]["env"] == {"TIDINGS_URL": node.url, "TIDINGS_TOKEN": added["token"]}
    with Workspace(url=node.url, token=added["token"]) as agent, refused("approval_required"):
        agent.call("send", to="ann", subject=HOSTILE, body=HOSTILE)
    approval = ben.call("approvals_list")["items"][0]["id"]
    old = run_json("new", "task", "--title", HOSTILE, "--facet", "code=007", "--facet", "n=7", env=environment)["id"]
    assert ann.show(old)["facets"] == {"code": "007", "n": 7}
    new, key = ann.new(title=HOSTILE, supersedes=[old], reason=HOSTILE), ben.call("run_start", intent=HOSTILE)["run"]
    for line in (
        f"edit {old} --body {HOSTILE}", f"link {old} blocks {new}", f"claim {old} --run {key}", f"endorse {old}",
        f"stance {old} --holder {HOSTILE}", f"show {old}", f"history {old}", f"diff {old}", f"why {new}", "changes",
        "list --kind task", f"run show {key}", "succeed ben bot", "member list", "member token", "grant list",
        "policy show /", "approvals list", f"approvals show {approval}", f"approvals approve {approval}",
        "rules export", f"rules try {tmp_path}/rules.toml --from a@b.test", f"rules apply {tmp_path}/rules.toml",
        f"grant revoke {added['grant']}", f"erase {old} --yes",
    ):  # fmt: skip
        done = run(*line.split(" "), env=environment)
        assert (done.returncode, done.stderr) == (0, b""), line
        assert done.stdout.strip()
        assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", done.stdout.decode()), line
    assert not (tmp_path / "none").exists()
    node.stop()
    assert json.loads(run("list", "--json", env=environment).stdout)["error"]["code"] == "unreachable"


def test_a_standby_serves_reads_and_refuses_writes(world, team, ann, tmp_path):
    ben, id_ = team.member("ben"), ann.new()
    ann.call("export", file=tmp_path / "copy.db")
    with Workspace(url=listen(world, tmp_path / "copy.db").url, token=ben.token) as standby:
        assert standby.call("show", id=id_) == ben.show(id_)
        with refused("read_only"):
            standby.call("delete", id=id_)
