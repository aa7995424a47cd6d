"""What people do with taskbell on a real homeserver."""

import base64

from world import eventually, in_thread, thread_of

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
ENCRYPTED = [{"type": "m.room.encryption", "state_key": "", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}]


def bodies(events):
    return [event["content"]["body"] for event in events]


def test_init_pairs_in_a_dm_and_the_doctor_is_content(server, home, register):
    bot, ann = register(server, "bell", "ann")
    home.env["MATRIX_ACCESS_TOKEN"] = bot.token
    init = home.start("init", "matrix", "--homeserver", server.url)
    code = next(line for line in init.stdout if line.startswith("To pair")).split()[-1]
    dm = ann.room_with(bot, is_direct=True)
    ann.say(dm, code)
    assert init.wait(60) == 0
    ann.wait_for(dm, bot, "This is a test")

    del home.env["MATRIX_ACCESS_TOKEN"]
    with (home.folder / "config.toml").open("a") as config:
        config.write('[server]\nlisten = "127.0.0.1:0"\n')
    home.serve()
    assert f"the token belongs to {bot.id}" in home.ok("doctor")
    home.ok("run", "--label", "first job", "--", "true")
    ann.wait_for(dm, bot, "first job")


def test_init_pairs_though_the_client_encrypts_its_dms(server, home, register):
    bot, ann = register(server, "bell", "ann")
    home.env["MATRIX_ACCESS_TOKEN"] = bot.token
    init = home.start("init", "matrix", "--homeserver", server.url)
    code = next(line for line in init.stdout if line.startswith("To pair")).split()[-1]
    encrypted = ann.room_with(bot, is_direct=True, initial_state=ENCRYPTED)
    ann.wait_for(encrypted, bot, "I have invited you")
    plain = ann.accept_invitation()
    ann.wait_for(plain, bot, "Write to me here")
    ann.say(plain, code)
    assert init.wait(60) == 0
    ann.wait_for(plain, bot, "This is a test")
    assert len(ann.history(encrypted, bot)) == 1


def test_tasks_follow_their_room_through_an_upgrade(home, cast):
    bot, ann, _ = cast
    home.serve()
    old = ann.room_with(bot)
    root = ann.say(old, "a topic")
    places = [f"matrix:room:{old}", f"matrix:room:{old}:thread:{root}"]
    tasks = [home.ok("tasks", "create", "--task", f"work {number}", "--to", to) for number, to in enumerate(places)]
    new = ann.upgrade(old)
    ann.do(ann.client.room_invite(new, bot.id))
    eventually("the bot to join", lambda: bot.id in ann.members(new))
    ann.say(new, "!tasks")
    ann.wait_for(new, bot, "work 0")
    for number, task in enumerate(tasks):
        home.ok("tasks", "finish", task, "--status", "succeeded", "--summary", f"result {number}")
        ann.wait_for(new, bot, f"result {number}")
    assert ann.history(old, bot) == []


def test_a_notice_waits_for_an_invitation_to_the_upgraded_room_and_needs_no_daemon(home, cast):
    bot, ann, _ = cast
    old = ann.open_room(bot)
    bot.do(bot.client.join(old))
    new = ann.upgrade(old)
    task = home.start("send", "--to", f"matrix:room:{old}", "the payroll ran").communicate()[0].strip()
    assert f"{new}; invite the bot" in home.held(task)
    ann.do(ann.client.room_invite(new, bot.id))
    home.ok("tasks", "retry", task)
    ann.wait_for(new, bot, "the payroll ran")
    assert ann.history(old, bot) == []


def test_a_command_under_a_long_backlog_is_answered_once(home, cast):
    bot, ann, _ = cast
    daemon = home.serve()
    room = ann.room_with(bot)
    ann.say(room, "!tasks id")
    ann.wait_for(room, bot, "--to")
    daemon.terminate()
    daemon.wait()
    ann.say(room, "!tasks help")
    for number in range(230):
        ann.say(room, f"chatter {number}")
    home.serve()
    ann.wait_for(room, bot, "!tasks cancel")
    ann.say(room, "!tasks")
    eventually("the board", lambda: len(ann.history(room, bot)) >= 3)
    assert len(ann.history(room, bot)) == 3


def test_each_conversation_has_its_own_board_or_only_counts(home, cast):
    bot, ann, _ = cast
    home.serve()
    dm, room, elsewhere = ann.room_with(bot, is_direct=True), ann.room_with(bot), ann.room_with(bot)
    root = ann.say(room, "a topic")
    home.ok("tasks", "create", "--task", "private work", "--to", f"matrix:user:{ann.id}")
    home.ok("tasks", "create", "--task", "threaded work", "--to", f"matrix:room:{room}:thread:{root}")

    ann.say(dm, "!tasks")
    assert "threaded" not in ann.wait_for(dm, bot, "private work")["content"]["body"]
    ann.say(room, "!tasks", in_thread(root))
    assert thread_of(ann.wait_for(room, bot, "threaded work")) == root
    ann.say(room, "/tasks")
    board = eventually("the room's board", lambda: [it for it in ann.history(room, bot) if not thread_of(it)])
    assert "threaded work" in bodies(board)[0] and "private" not in bodies(board)[0]
    ann.say(elsewhere, "!tasks")
    (counts,) = bodies(eventually("counts", lambda: ann.history(elsewhere, bot)))
    assert "2 active" in counts and " work" not in counts


def test_a_job_is_started_in_a_thread_and_stopped_by_a_reaction(home, cast):
    bot, ann, bob = cast
    home.serve()
    room = ann.room_with(bot, bob)
    bob.do(bob.client.join(room))
    root = ann.say(room, "a topic")
    ann.say(room, "!tasks run nap", in_thread(root))
    card = ann.wait_for(room, bot, "Stop")
    bob.press(room, card, "Stop")
    ann.wait_for(room, bot, "not allowed")
    assert home.json("tasks", "list")["tasks"][0]["status"] == "running"
    ann.press(room, card, "Stop")
    eventually("the card's edit", lambda: [it for it in ann.history(room, bot) if "m.new_content" in it["content"]])
    assert home.json("tasks", "list")["tasks"][0]["status"] == "cancelled"
    assert {thread_of(it) for it in ann.history(room, bot) if "m.new_content" not in it["content"]} == {root}


def test_questions_are_answered_by_a_reaction_and_by_a_reply_even_while_the_daemon_is_down(home, cast):
    bot, ann, _ = cast
    daemon = home.serve()
    room = ann.room_with(bot)
    asker = home.start("confirm", "--to", f"matrix:room:{room}", "Deploy?")
    question = ann.wait_for(room, bot, "Deploy?")
    eventually("its two reactions", lambda: len(ann.history(room, bot, "m.reaction")) == 2)
    ann.press(room, question, "Yes")
    assert asker.wait(60) == 0

    asker = home.start("ask", "--to", f"matrix:room:{room}", "Which region?")
    question = ann.wait_for(room, bot, "Which region?")
    eventually("its confirmation", lambda: home.json("status")["outbox"]["pending"] == 0)
    daemon.kill()
    ann.say(room, f"> <{bot.id}> Which region?\n\neu-west", {"m.in_reply_to": {"event_id": question["event_id"]}})
    home.serve()
    assert asker.communicate(timeout=60)[0] == "eu-west\n"


def test_an_image_arrives_as_one_and_only_the_requester_is_pinged(home, cast):
    bot, ann, _ = cast
    home.serve()
    room = ann.room_with(bot)
    (home.folder / "plot.png").write_bytes(PIXEL)
    flags = ["--to", f"matrix:room:{room}", "--requester", ann.id, "--mention", "always", "--attach", "plot.png"]
    home.ok("send", *flags, "@room <b>trained</b>")
    image = ann.wait_for(room, bot, "trained")["content"]
    assert image["filename"] == "plot.png" and len(ann.history(room, bot)) == 1
    assert (image["msgtype"], image["info"]["mimetype"], image["info"]["w"]) == ("m.image", "image/png", 1)
    assert ann.do(ann.client.download(image["url"])).body == PIXEL
    assert image["m.mentions"] == {"user_ids": [ann.id]} and "&lt;b&gt;trained" in image["formatted_body"]


def test_an_encrypted_room_gets_no_result_and_is_told_why(home, cast):
    bot, ann, _ = cast
    home.serve()
    room = ann.room_with(bot, initial_state=ENCRYPTED)
    ann.wait_for(room, bot, "This room is encrypted")
    assert "encrypted" in home.held(home.ok("send", "--to", f"matrix:room:{room}", "a secret"))
    assert len(ann.history(room, bot)) == 1


def test_a_kick_holds_the_notice_and_the_fallback_hears_of_both_ends(server, home, cast):
    bot, ann, _ = cast
    home.configure(server, bot, ann, f'[delivery]\nfallback_to = "matrix:user:{ann.id}"\n')
    home.serve()
    dm, room = ann.room_with(bot, is_direct=True), ann.room_with(bot)
    ann.do(ann.client.room_kick(room, bot.id))
    task = home.ok("send", "--to", f"matrix:room:{room}", "the payroll ran")
    assert "invite the bot" in home.held(task)
    ann.wait_for(dm, bot, f"Cannot reach matrix:room:{room}")

    ann.do(ann.client.room_invite(room, bot.id))
    eventually("the bot to come back", lambda: bot.id in ann.members(room))
    home.ok("tasks", "retry", task)
    ann.wait_for(room, bot, "the payroll ran")
    ann.wait_for(dm, bot, "can be reached again")
    assert "payroll" not in "".join(bodies(ann.history(dm, bot)))


def test_a_strangers_invitation_is_not_taken_up(home, cast):
    bot, ann, bob = cast
    home.serve()
    theirs = bob.open_room(bot)
    eventually("the warning", lambda: bob.id in (home.folder / "daemon.log").read_text())
    ann.room_with(bot)
    assert bob.members(theirs) == [bob.id]


def test_a_dm_is_opened_once_and_is_none_once_a_third_person_is_in_it(home, cast):
    bot, ann, bob = cast

    for text in ["first", "second"]:
        home.ok("send", "--to", f"matrix:user:{ann.id}", text)
    dm = ann.accept_invitation()
    assert len(ann.history(dm, bot)) == 2
    ann.do(ann.client.room_invite(dm, bob.id))
    home.ok("send", "--to", f"matrix:user:{ann.id}", "for your eyes")
    ann.wait_for(ann.accept_invitation(), bot, "for your eyes")
    assert len(ann.history(dm, bot)) == 2


def test_nothing_from_before_the_first_start_is_acted_on_and_nothing_since_is_missed_or_repeated(home, cast):
    bot, ann, _ = cast
    joined, invited = ann.open_room(bot), ann.open_room(bot)
    bot.do(bot.client.join(joined))
    for room in [joined, invited]:
        ann.say(room, "!tasks run nap")
    daemon = home.serve()
    eventually("the bot to join", lambda: bot.id in ann.members(invited))
    for room in [joined, invited]:
        ann.say(room, "!tasks id")
        ann.wait_for(room, bot, "--to")
    daemon.terminate()
    daemon.wait()
    ann.say(joined, "!tasks help")
    home.serve()
    ann.wait_for(joined, bot, "!tasks cancel")
    assert (len(ann.history(joined, bot)), len(ann.history(invited, bot))) == (2, 1)
    assert home.json("tasks", "list")["tasks"] == []


def test_the_servers_own_rate_limit_loses_and_repeats_nothing(limited_server, home, register):
    bot, ann = register(limited_server, "bell", "ann")
    home.configure(limited_server, bot, ann)
    home.serve()
    room = ann.room_with(bot)
    roots = [ann.say(room, "a topic") for _ in range(3)]
    targets = [f"matrix:room:{room}", *(f"matrix:room:{room}:thread:{root}" for root in roots)]
    for number in range(14):
        task = home.ok("send", "--to", targets[number % 4], f"result{number:02}")
        eventually("its delivery", lambda task=task: home.json("tasks", "show", task)["deliveryStatus"] == "delivered")
    assert [body.count("result") for body in bodies(ann.history(room, bot))] == [1] * 14
    assert "asked the whole account" in (home.folder / "daemon.log").read_text(), "the limit was never met"


def test_a_key_keeps_its_meaning_when_the_board_changes(home, cast):
    bot, ann, _ = cast
    home.serve()
    room = ann.room_with(bot)
    home.ok("tasks", "create", "--task", "first", "--to", f"matrix:room:{room}")
    ann.say(room, "!tasks")
    board = ann.wait_for(room, bot, "Refresh")
    home.ok("tasks", "create", "--task", "second", "--to", f"matrix:room:{room}")
    ann.press(room, board, "Refresh")
    before, after = board["content"], ann.wait_for(room, bot, "second")["content"]["m.new_content"]
    assert before["org.taskbell.buttons"].items() < after["org.taskbell.buttons"].items()


def test_of_two_dms_the_one_in_use_or_with_the_thread_gets_the_result_and_nobody_gets_none(home, cast):
    bot, ann, _ = cast
    home.serve()
    first, second = ann.room_with(bot, is_direct=True), ann.room_with(bot, is_direct=True)
    root = ann.say(second, "!tasks id")
    ann.wait_for(second, bot, "--to")
    ann.say(first, "!tasks run nap")
    ann.press(first, ann.wait_for(first, bot, "Stop"), "Stop")
    home.ok("send", "--to", f"matrix:user:{ann.id}:thread:{root}", "in the thread")
    assert thread_of(ann.wait_for(second, bot, "in the thread")) == root
    assert "no user" in home.held(home.ok("send", "--to", "matrix:user:@nobody:bell.test", "hello"))
