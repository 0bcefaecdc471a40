"""For `gunicorn wsgi:app`. Settings come from the environment."""

from memstore.app import create_app
from memstore.errors import SetupError

try:
    app = create_app()
except SetupError as error:
    raise SystemExit(f"memstore: {error.message}") from None
