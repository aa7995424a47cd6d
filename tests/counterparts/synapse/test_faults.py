"""The fault harness on a real homeserver. It is judged by the rooms' own history."""

import collections
import concurrent.futures
import os
import random
import re
import time

from world import eventually, thread_of

RESULTS = int(os.environ.get("TASKBELL_RESULTS", "150"))
PRODUCERS = 2


def test_every_result_is_there_exactly_once(server, home, cast):
    bot, ann, _ = cast
    daemon, dice = home.serve(), random.Random(int(os.environ.get("TASKBELL_SEED", "1")))
    dm, rooms = ann.room_with(bot, is_direct=True), [ann.room_with(bot) for _ in range(4)]
    places = {f"matrix:user:{ann.id}": (dm, None)}
    for room in rooms:
        root = ann.say(room, "a topic")
        places |= {f"matrix:room:{room}": (room, None), f"matrix:room:{room}:thread:{root}": (room, root)}
    targets = [dice.choice(list(places)) for _ in range(RESULTS)]
    recorded, kills = [], collections.Counter()

    def produce(number):
        time.sleep(0.5)
        home.ok("send", "--to", targets[number], f"result{number:05}")
        recorded.append(number)

    with concurrent.futures.ThreadPoolExecutor(PRODUCERS) as producers:
        work = [producers.submit(produce, number) for number in range(RESULTS)]
        for moment in range(5, RESULTS, 5):
            eventually("more results", lambda moment=moment: len(recorded) >= moment)
            # A new daemon has a backlog, so a kill soon after its start is likely to meet a send.
            time.sleep(dice.uniform(0, 0.3))
            if moment % 50 == 25:
                server.kill()
                server.start()
                kills["Synapse"] += 1
            daemon.kill()
            daemon.wait()
            daemon = home.serve(until="serving")
            kills["taskbell"] += 1
        for done in work:
            done.result()
    eventually("the outbox to empty", lambda: home.json("status")["outbox"]["pending"] == 0)

    found = collections.defaultdict(list)
    for room in [dm, *rooms]:
        for event in ann.history(room, bot):
            for number in set(re.findall(r"result(\d{5})", event["content"]["body"])):
                found[int(number)].append((room, thread_of(event)))
    assert found == {number: [places[target]] for number, target in enumerate(targets)}

    notices = [home.json("tasks", "show", it["taskId"])["deliveries"][0] for it in home.json("tasks", "list")["tasks"]]
    tried_again = sum(notice["attempts"] > 1 for notice in notices)
    print(f"{RESULTS} results, each once; killed: {dict(kills)}; sent more than once: {tried_again}")
    assert tried_again > 0, "no fault met a send"
