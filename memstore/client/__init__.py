"""What runs on the agent's machine and talks to a server over HTTP."""
