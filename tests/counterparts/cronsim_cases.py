"""Prints seeded random cron lines, each with a zone, a start and the times that cronsim gives after it."""

import itertools
import json
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

ZONES = ["UTC", "Europe/Warsaw", "Europe/London", "America/New_York", "Australia/Sydney", "Asia/Kolkata"]
# Where the clock skips midnight, cronsim runs a line with `*` for its minute or hour in the hour that is not there.
# Debian's cron does not, so these zones get only lines with fixed times.
SKIP_MIDNIGHT = ["America/Santiago", "America/Havana", "Africa/Cairo"]
ZONES += [*SKIP_MIDNIGHT, "America/St_Johns"]
FIELDS = [(0, 59, []), (0, 23, []), (1, 31, []), (1, 12, ["jan", "Mar", "OCT"]), (0, 7, ["sun", "Mon", "SAT"])]
dice = random.Random(1)


def field(first, last, words, stars):
    def item():
        # Clocks change in the small hours.
        top = 4 if last == 23 and dice.random() < 0.6 else last
        low, high = sorted(dice.randint(first, top) for _ in range(2))
        return dice.choice([f"{low}", f"{low}-{high}", f"{low}-{high}/{dice.randint(1, 9)}", *words[:1]])

    if dice.random() < stars:
        return dice.choice(["*", "*", "*", f"*/{dice.randint(1, 7)}"])
    return ",".join([item() for _ in range(dice.randint(1, 3))] + dice.sample(words, dice.randint(0, len(words) // 3)))


def changes(zone):
    """The hours of 2027 at which its clock is changed."""
    hours = [datetime(2027, 1, 1, tzinfo=UTC) + timedelta(hours=hour) for hour in range(365 * 24)]
    offset = {hour: hour.astimezone(ZoneInfo(zone)).utcoffset() for hour in hours}
    return [hour for before, hour in itertools.pairwise(hours) if offset[before] != offset[hour]] or hours


def case(zone, moments):
    odds = ([0, 0] if zone in SKIP_MIDNIGHT else [0.3, 0.4]) + [0.7, 0.8, 0.7]
    line = " ".join(field(*limits, stars) for limits, stars in zip(FIELDS, odds, strict=True))
    start = dice.choice(moments) - timedelta(seconds=dice.randrange(3600, dice.choice([3, 30, 3000]) * 3600))
    try:
        times = list(itertools.islice(CronSim(line, start.astimezone(ZoneInfo(zone))), 30))
    except CronSimError:
        times = []
    # Two times that a change of the clock skips both fall on the change, where we expect one run.
    return line, zone, sorted({int(time.timestamp()) for time in [start, *times]})


CHANGES = {zone: changes(zone) for zone in ZONES}
print(json.dumps([case(zone, CHANGES[zone]) for zone in ZONES for _ in range(1000)]))
