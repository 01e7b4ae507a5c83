import pytest

from office import Office
from waiting import wait_until

WAIT = "echo $TARRY_ID >>runs; until [ -e go ]; do sleep 0.05; done"


@pytest.fixture
def team(backend, make_device):
    agents = [backend.adopt(make_device()) for _ in range(2)]
    name = f"work-{agents[0].id}"
    for agent in agents:
        agent.configure("commands", shared="yes", queue=name, keys=name, results=f"{name}.result")
        agent.add_handler("default", WAIT, retries=1)
    agents[0].succeed("setup")
    return agents, Office(backend, name)


def test_agents_share_the_work(team):
    agents, office = team
    for agent in agents:
        agent.connect()
    sent = [office.send() for _ in range(20)]
    for agent in agents:
        agent.wait_for_file("runs")
        assert agent.status()["commands"]["waiting"] == 0
    for agent in agents:
        (agent.folder / "go").touch()
    assert all(office.result(each)["status"] == "done" for each in sent)
    assert sorted((agents[0].read("runs") + agents[1].read("runs")).split()) == sorted(sent)


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_a_survivor_finishes_the_command_of_one_that_dies(team, ending):
    (victim, survivor), office = team
    victim.connect()
    sent = office.send()
    victim.wait_for_file("runs")
    (survivor.folder / "go").touch()
    survivor.connect()
    getattr(victim, ending)()
    assert office.result(sent)["status"] == "done"
    victim.connect()
    victim.wait_for_commands(waiting=0, running=0, unreported=0)
    assert victim.read("runs") == survivor.read("runs") == f"{sent}\n"
    assert victim.status()["confirmed"] + victim.status()["pending"] == 0


def test_a_reconnect_during_a_handler_does_not_run_it_twice(backend, team):
    (agent, _), office = team
    agent.connect()
    sent = office.send()
    agent.wait_for_file("runs")
    agent.reload()
    agent.wait_for_log("has come again")
    (agent.folder / "go").touch()
    assert office.result(sent)["attempts"] == 1
    agent.stop()
    assert backend.depth(office.key) == 0


def test_a_command_that_kills_its_agent_cannot_loop(team):
    (agent, _), office = team
    agent.connect()
    sent = office.send()
    for count in (1, 2):
        wait_until(lambda: len(agent.read("runs").split()) == count, "the handler")
        agent.kill()
        agent.start()
    assert office.result(sent)["status"] == "interrupted"


def test_holds_and_cancels_are_refused(team):
    (agent, _), office = team
    agent.connect()
    office.cancel("cancel")
    for each in [office.hold(0), "cancel"]:
        assert "a shared queue takes no" in office.result(each)["reason"]


@pytest.mark.parametrize("section, keys, cause", [
    ("command default", {"timeout": "15m"}, "can take 30m or more"),
    ("command default", {"once": "yes"}, "once = yes"),
    ("commands", {"keys": None}, "set [commands] queue and keys"),
    ("commands", {"concurrency": 0}, "from 1 to 32"),
])
def test_what_a_shared_queue_cannot_do_is_a_configuration_error(offline, section, keys, cause):
    offline.configure("commands", shared="yes", queue="work", keys="work")
    offline.add_handler("default", "true")
    offline.configure(section, **keys)
    assert cause in offline.fail(78, "run")
