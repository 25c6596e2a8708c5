"""Drives one tab of headless Chromium through its DevTools pipe. It can reach 127.0.0.1 alone."""
import base64
import json
import os
import signal
import socket
import subprocess

from client import PATIENCE
from harness import program, wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--remote-debugging-pipe",
         "--ignore-certificate-errors"]


class Browser:
    def __init__(self, folder):
        folder.mkdir()
        self.folder = folder
        self.calls, self.loads, self.session, self.unread = 0, 0, None, b""
        self.events, self.url = [], "about:blank"
        self.pipe, theirs = socket.socketpair()
        self.pipe.settimeout(3 * PATIENCE)
        with theirs, open(folder / "output", "wb") as output:
            # Chromium reads commands from descriptor 3 and answers on 4.
            self.process = subprocess.Popen(
                ["sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null', "sh", program("chromium"), *FLAGS,
                 f"--user-data-dir={folder / 'profile'}",
                 *(["--no-sandbox"] if os.geteuid() == 0 else []), "about:blank"],
                stdin=theirs, stdout=output, stderr=output, start_new_session=True)

    def start(self):
        tab = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=tab, flatten=True)["sessionId"]
        self.call("Page.enable")
        return self

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.pipe.close()

    def _receive(self):
        while b"\0" not in self.unread:
            data = self.pipe.recv(1 << 20)
            assert data, (self.folder / "output").read_text(errors="replace")
            self.unread += data
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if message.get("method") == "Page.frameNavigated":
            self.url = message["params"]["frame"]["url"]
        # The empty tab is "complete" before its load event, which must not pass for a page's.
        self.loads += message.get("method") == "Page.loadEventFired" and self.url != "about:blank"
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **parameters):
        """The result of a command of the DevTools protocol."""
        self.calls += 1
        command = {"id": self.calls, "method": method, "params": parameters,
                   **({"sessionId": self.session} if self.session else {})}
        self.pipe.sendall(json.dumps(command).encode() + b"\0")
        while (message := self._receive()).get("id") != self.calls:
            continue
        assert "error" not in message, (command, message)
        return message["result"]

    def _evaluate(self, script, **options):
        reply = self.call("Runtime.evaluate", expression=script, awaitPromise=True, **options)
        assert "exceptionDetails" not in reply, (script, reply)
        return reply["result"]

    def evaluate(self, script):
        """The value of a JavaScript expression, or of the promise that it gives."""
        return self._evaluate(script, returnByValue=True).get("value")

    def wait_for(self, script):
        """The first true value of a JavaScript expression."""
        return wait_until(lambda: self.evaluate(script), script)

    def watch(self):
        """From now on, keeps what `complaints` and `requested` give."""
        for domain in ("Log", "Runtime", "Network"):
            self.call(f"{domain}.enable")
        return self

    def _seen(self, method):
        self.evaluate("0")
        return [event["params"] for event in self.events if event["method"] == method]

    def complaints(self):
        """The console's lines: exceptions, policy violations, failed requests, and any output."""
        return ([seen["entry"]["text"] for seen in self._seen("Log.entryAdded")]
                + [str(seen) for seen in self._seen("Runtime.exceptionThrown")]
                + [str(seen["args"]) for seen in self._seen("Runtime.consoleAPICalled")])

    def requests(self):
        return [seen["request"] for seen in self._seen("Network.requestWillBeSent")]

    def requested(self):
        return [request["url"] for request in self.requests()]

    def emulate(self, width, height, scheme="light"):
        """A screen of that size, and the user's choice of light or dark."""
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=width < 600)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def _load(self, script):
        self.wait_for("document.readyState == 'complete'")
        before = self.loads
        self._evaluate(script)
        while self.loads == before:
            self._receive()
        assert not self.url.startswith("chrome-error:"), self.evaluate("document.body.innerText")

    def visit(self, url):
        self._load(f"location.assign({json.dumps(url)})")

    def follow(self, selector):
        """Clicks a link or a form's button, and waits for the next page."""
        self._load(f"{element(selector)}.click()")

    def text(self, selector):
        return self.evaluate(f"{element(selector)}.textContent")

    def texts(self, selector):
        """Of every element that matches, as it is shown."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                             ".map(element => element.innerText)")

    def click(self, selector):
        self.evaluate(f"{element(selector)}.click()")

    def double_click(self, selector, between=lambda: None):
        """With the mouse, so the second click hits whatever is at that place after `between`."""
        x, y = self.evaluate(f"""(element => {{
            element.scrollIntoView({{block: 'nearest'}});
            const box = element.getBoundingClientRect();
            return [box.x + box.width / 2, box.y + box.height / 2];
        }})({element(selector)})""")
        for count in (1, 2):
            for kind in ("mousePressed", "mouseReleased"):
                self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left",
                          clickCount=count)
            if count == 1:
                between()

    def value(self, selector):
        return self.evaluate(f"{element(selector)}.value")

    def is_on_screen(self, selector):
        return self.evaluate(f"""(box => box.height > 0 && box.top > -1 &&
            box.bottom < innerHeight + 1)({element(selector)}.getBoundingClientRect())""")

    def type(self, selector, text):
        self.evaluate(f"{element(selector)}.focus()")
        self.call("Input.insertText", text=text)

    def choose(self, selector, *paths):
        """Picks the files of a file input."""
        self.call("DOM.setFileInputFiles", files=[str(path) for path in paths],
                  objectId=self._evaluate(element(selector))["objectId"])


def element(selector):
    return f"document.querySelector({json.dumps(selector)})"
