"""Reports a success and then a failure with the healthchecks-io client: ping_client.py PING_URL KEY SLUG."""

import sys

from healthchecks_io import CheckNotFoundError, CheckTrap, Client

url, key, slug = sys.argv[1:]
client = Client(ping_url=url, ping_key=key)

with CheckTrap(client, slug=slug) as run:
    run.add_log("4,210 rows")

with CheckTrap(client, slug=slug, suppress_exceptions=True):
    raise ValueError("ValueError: no rows")

try:
    client.success_ping(slug="unknown")
except CheckNotFoundError:
    pass
else:
    sys.exit("an unknown slug was taken")
