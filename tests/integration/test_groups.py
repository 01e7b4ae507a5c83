"""Groups from the list of devices."""

import json

import pytest

from call_faults import failing
from office import Office
from waiting import HOUR_MS, wait_until

pytestmark = pytest.mark.feature("GROUPS")
RECORD = "echo $TARRY_KEY >>runs"


@pytest.fixture
def assign(backend, make_device):
    """Runs tarry setup on a list of devices and their groups, and returns the list's path."""
    administrator = backend.adopt(make_device().use_small_ladders())

    def run(groups):
        path = administrator.folder / "devices.csv"
        path.write_text("id,groups\n" + "".join(f"{each.id},{names}\n" for each, names in groups))
        administrator.succeed("setup", "--devices", path)
        return path
    return run


@pytest.fixture
def north(device):
    return f"north-{device.id}"


@pytest.fixture
def south(device):
    return f"south-{device.id}"


def test_each_member_answers_and_the_missing_one_is_named(backend, make_device, operator, assign,
                                                          north, south):
    one, other, off, stranger = devices = [backend.adopt(make_device()) for _ in range(4)]
    listed = assign([(one, north), (other, f"{south} {north}"), (off, north), (stranger, "")])
    for each in devices:
        each.add_handler("default", RECORD)
    for each in one, other, stranger:
        each.connect()
    done = sorted(f"{each.id}: done" for each in (one, other))
    code, lines = operator.command(north, "--devices", listed, "", wait="12s")
    assert (code, sorted(lines[:2]), lines[2:]) == (75, done, [f"{off.id}: unanswered"])
    assert operator.command(south, "--devices", listed, "", wait="1h") == (0, [f"{other.id}: done"])
    off.start()
    assert off.wait_for_file("runs") == f"{north}\n" and not stranger.read("runs")
    assert other.status()["groups"] == [south, north] and stranger.status()["groups"] == []


def test_a_device_that_has_moved_gets_only_its_new_group_s_commands(device, operator, assign, north,
                                                                    south):
    device.add_handler("default", RECORD)
    assign([(device, north)])
    device.start()
    device.wait_for(groups=[north])
    listed = assign([(device, south)])
    device.wait_for(groups=[south])
    device.kill()
    device.start()
    assert operator.command(north, "")[0] == 67
    assert operator.command(south, "--devices", listed, "")[0] == 0
    assign([(device, "")])
    device.wait_for(groups=[])
    assert operator.command(south, "")[0] == 67
    assert device.read("runs") == f"{south}\n" and device.status()["commands"]["refused"] == 0


def test_bcc_gets_no_command_and_no_group_past_the_device(backend, device, office, assign, north,
                                                          south):
    device.add_handler("default", RECORD)
    assign([(device, north)])
    device.start()
    sender = Office(backend, south, f"{device.id}.result")
    forged = [office.send(south.encode(), type="tarry-groups"),
              sender.send(south.encode(), type="tarry-groups", headers={"BCC": [device.id]}),
              sender.send(headers={"BCC": [device.id]}), sender.send(headers={"BCC": [north]})]
    assert [office.result(each)["status"] for each in forged] == ["refused"] * 4
    assert device.status()["groups"] == [north] and not device.read("runs")


def test_a_group_s_cancel_overtakes_a_backlog_that_also_has_the_groups(backend, device, assign,
                                                                       north):
    device.add_handler("default", "echo $TARRY_ID >>runs")
    device.configure("commands", max_size="64K")
    assign([(device, north)])
    group = Office(backend, north, f"{device.id}.result")
    ids = [group.send(bytes(4000)) for _ in range(30)]
    group.cancel(ids[0])
    assert backend.depth(f"commands.{device.id}:cancels") == 1
    device.start()
    device.wait_for_commands(done=29, cancelled=1)
    assert device.read("runs").split() == ids[1:]


def test_groups_that_cannot_be_stored_come_again(backend, device, assign, north):
    device.add_handler("default", RECORD)
    device.connect()
    group = Office(backend, north, f"{device.id}.result")
    with failing(device, "renameat,renameat2", "EIO"):
        assign([(device, north)])
        device.wait_for_log("cannot store the device's groups")
    device.wait_for(groups=[north])
    group.wait_for(group.hold(HOUR_MS), "held")


def test_a_device_may_be_in_many_groups(backend, device, assign, north):
    device.add_handler("default", RECORD)
    names = [f"{north}-{number}" for number in range(100)]
    assign([(device, " ".join(names))])
    device.start()
    Office(backend, names[-1], f"{device.id}.result").send()
    wait_until(lambda: device.read("runs") == f"{names[-1]}\n", "the command")


def bound_groups(offline, contents, name="devices.csv"):
    (offline.folder / name).write_bytes(contents)
    definitions = json.loads(
        offline.succeed("setup", "--print", "--devices", offline.folder / name))
    return {each["user"]: [binding["routing_key"] for binding in definitions["bindings"]
                           if binding["destination"] == f"commands.{each['user']}:groups"]
            for each in definitions["permissions"]}


@pytest.mark.parametrize("contents", [
    b'id,groups\npump-1,"north,pumps"\npump-2,\n',
    b'\xef\xbb\xbf"Site";"ID";"Groups"\r\n"a;b";"pump-1";"north; pumps"\r\n;;\r\n"";pump-2;\r\n',
    b"sep=;\r\n;;\r\nid;groups;note\r\npump-1;north, pumps;M\xfchle\r\npump-2\r\n",
    b'groups,note,id\r"north\npumps","say ""hi"",\r\nthen go",pump-1\r,,pump-2',
    b"#,id,groups\n1,pump-1,north pumps\n2,pump-2,\n",
    b"id\tgroups\npump-1\tnorth pumps\n\npump-2\t\n",
    b"# the fleet\nid , groups\n pump-1 , north pumps ,,\n# pump-9,north\npump-2",
])
def test_a_list_is_read_as_a_spreadsheet_saves_it(offline, contents):
    assert bound_groups(offline, contents) == {"pump-1": ["north", "pumps"], "pump-2": []}


def test_a_misspelt_column_gets_a_warning(offline):
    (offline.folder / "devices.csv").write_text("id,grups\npump-1,north\n")
    result = offline.run("setup", "--print", "--devices", offline.folder / "devices.csv")
    assert result.returncode == 0 and "no group is read" in result.stderr


def test_a_plain_list_may_still_have_a_device_called_id(offline):
    assert bound_groups(offline, b"id ; the first\npump-1\n", "devices") == {"id": [], "pump-1": []}
    assert bound_groups(offline, b"id\npump-1\n") == {"pump-1": []}


@pytest.mark.parametrize("contents, cause", [
    ("id,groups\na,north,south", ":2: the row has more cells"),
    ('id,groups\na,"x\ny"\nb,"north\nc,south', ":4: a quote is not closed"),
    ("id,groups\n,north", ":2: the row has groups, but no id"),
    ("id,groups\na,#", ":2: a group's name has no *, #"),
    ("id,groups\na,b\nb,", "b is a device, so a group"),
    ("id,groups\na b,north", ":2: an id has no spaces"),
    ("id,groups\na," + "north " * 1000, "at most 4096 bytes"),
    ("name,groups\na,north", "starts with a row that has the column id"),
    ("id,groups\n,\n", "lists no device"),
])
def test_a_bad_list_is_refused_with_its_cause(offline, contents, cause):
    (offline.folder / "devices.csv").write_text(contents)
    assert cause in offline.fail(65, "setup", "--devices", offline.folder / "devices.csv")
