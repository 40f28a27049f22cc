"""``python -m cobasis``."""

from .cli import main

raise SystemExit(main())
