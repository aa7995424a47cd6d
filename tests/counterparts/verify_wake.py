"""Prints what the Standard Webhooks library makes of the wake in a JSON file."""

import json
import sys
from pathlib import Path

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

wake = json.loads(Path(sys.argv[1]).read_bytes())
try:
    Webhook(wake["secret"]).verify(wake["body"], wake["headers"])
except WebhookVerificationError:
    print("refused")
else:
    print("verified")
