import os
import sys

import django
from django.core.management import call_command

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
django.setup()

if sys.argv[1:] == ["create"]:
    call_command("migrate", run_syncdb=True)
else:
    from .orders import place_order

    place_order("A-1", in_stock=True)
    place_order("A-2", in_stock=False)
