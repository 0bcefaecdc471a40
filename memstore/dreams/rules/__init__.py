"""The engine that needs no model. It acts only where it can be sure, and reports the rest."""
