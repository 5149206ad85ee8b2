"""Start the review command that the arguments give, and do as its page would: look, correct, teach and report."""

import re
import subprocess
import sys
import time

import requests

with subprocess.Popen([*sys.argv[1:], "--no-browser", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
    try:
        address, browser = server.stdout.readline().strip(), requests.Session()
        browser.trust_env = False  # no proxy

        def ask(path: str, content: object = None) -> requests.Response:
            response = browser.request("GET" if content is None else "POST", address + path, json=content)
            assert response.ok, (path, response.text)
            return response

        def settled() -> dict:
            while (state := ask("state").json())["busy"]:
                time.sleep(0.5)
            return state

        for file in re.findall(r'(?:src|href)="([^"]+)"', ask("").text):
            ask(file)
        ask(f"images/0/{settled()['images'][0]['picture']}/tiles/0/0/0.jpg")
        shapes = [mark["shape"] for mark in ask("images/0/marks").json()["changed"]]
        decisions = [{"x": shape["x"], "y": shape["y"], "label": "病毒"} for shape in shapes[:3]]
        ask("change", {"title": "name", "changes": [{"image": 0, "decide": decisions}]})
        for job in ("teach", "teach", "report"):  # the second replaces the model that the first saved
            ask(f"jobs/{job}", {})
            assert (ended := settled()["jobs"][job])["state"] == "done", ended
        assert "Corrected by a person" in ask(f"report/{ended['result']['link']}").text
    finally:
        server.kill()
