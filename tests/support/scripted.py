"""A model server on loopback that speaks both providers' APIs and answers from a script."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "scripted-key-5d41402abc4b"


@dataclass
class Answer:
    text: str = ""
    calls: list = field(default_factory=list)
    cut_off: bool = False
    status: int = 200


def memory(command, **arguments):
    return "memory", {"command": command, "reason": "Because the script says so.", **arguments}


def calling(*calls):
    return Answer(calls=list(calls))


class ScriptedModel:
    """`script` holds answers, or functions from a request to an answer. After it comes `otherwise`."""

    def __init__(self):
        self.reset()
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                model.requests.append(request)
                model.headers = self.headers
                step = model.script.pop(0) if model.script else model.otherwise
                answer = step(request) if callable(step) else step
                shape = _anthropic if self.path.endswith("/messages") else _openai
                body = shape(answer) if answer.status == 200 else {"error": {"message": answer.text}}
                data = json.dumps(body).encode()
                self.send_response(answer.status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(data)))
                self.send_header("retry-after-ms", "1")
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *_):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._http.handle_error = lambda *_: None  # a killed server hangs up

    def reset(self):
        self.script, self.requests, self.otherwise = [], [], Answer("Done.")
        self._reached, self._gate = threading.Event(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.release()
        self._http.shutdown()
        self._http.server_close()

    def env(self, api="openai"):
        url = f"http://127.0.0.1:{self._http.server_port}" + "/v1" * (api == "openai")
        return {
            "MEMSTORE_LLM_API": api,
            "MEMSTORE_LLM_BASE_URL": url,
            "MEMSTORE_LLM_API_KEY": KEY,
            "MEMSTORE_LLM_MODEL": "plain",
        }

    def stall(self, request):
        """A step that does not answer until `release`."""
        gate = self._gate
        self._reached.set()
        gate.wait(120)
        return Answer("Done.")

    def wait_until_stalled(self):
        assert self._reached.wait(40)

    def release(self):
        self._gate.set()

    def results(self):
        """The tool results in the last request."""
        found = []
        for message in self.requests[-1]["messages"]:
            if message["role"] == "tool":
                found.append(message["content"])
            elif isinstance(message["content"], list):
                found += [block["content"] for block in message["content"] if block["type"] == "tool_result"]
        return found

    def everything_sent(self):
        return json.dumps(self.requests, ensure_ascii=False)


def _openai(answer):
    calls = [
        {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for n, (name, arguments) in enumerate(answer.calls)
    ]
    if answer.cut_off:
        calls[-1]["function"]["arguments"] = calls[-1]["function"]["arguments"][:-4]
    finish = "length" if answer.cut_off else "tool_calls" if calls else "stop"
    message = {"role": "assistant", "content": answer.text or None, "tool_calls": calls or None}
    usage = {"prompt_tokens": 110, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 10}}
    return {"id": "reply", "choices": [{"index": 0, "finish_reason": finish, "message": message}], "usage": usage}


def _anthropic(answer):
    content = [{"type": "text", "text": answer.text}] * bool(answer.text)
    content += [
        {"type": "tool_use", "id": f"use_{n}", "name": name, "input": given}
        for n, (name, given) in enumerate(answer.calls)
    ]
    stop = "max_tokens" if answer.cut_off else "tool_use" if answer.calls else "end_turn"
    usage = {"input_tokens": 100, "output_tokens": 20, "cache_read_input_tokens": 10}
    return {
        "id": "reply",
        "type": "message",
        "role": "assistant",
        "content": content,
        "stop_reason": stop,
        "usage": usage,
    }
