import pytest
from world import Home, Person, Synapse


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    synapse = Synapse(tmp_path_factory.mktemp("synapse"))
    yield synapse
    synapse.kill()


@pytest.fixture
def limited_server(tmp_path_factory):
    synapse = Synapse(tmp_path_factory.mktemp("limited"), limited=True)
    yield synapse
    synapse.kill()


@pytest.fixture
def home(tmp_path):
    machine = Home(tmp_path)
    yield machine
    machine.stop_all()


@pytest.fixture
def register():
    people = []

    def several(server, *names):
        people.extend(Person(server, name) for name in names)
        return people[-len(names) :]

    yield several
    for person in people:
        person.leave_for_good()


@pytest.fixture
def cast(server, home, register):
    """The bot, Ann who may use it, and Bob who may not."""
    bot, ann, bob = register(server, "bell", "ann", "bob")
    home.configure(server, bot, ann, '[jobs.nap]\ncommand = ["sleep", "600"]\n')
    return bot, ann, bob
