"""Asks the console as a browser does, or as one never would."""

import http.client
import json
from contextlib import closing
from urllib.parse import quote, urlsplit


def fetch(url, path, method="GET", body=None, headers=None):
    """The status, the headers and the text."""
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request(method, path, body, headers or {})
        answer = connection.getresponse()
        return answer.status, answer.headers, answer.read().decode(errors="replace")


def log_in(link):
    return fetch(link, "/ui-login", "POST", headers={"X-Treadle-Link": link.partition("#login=")[2]})


class Tab:
    def __init__(self, cluster):
        self.url = cluster.console_link().url
        _, headers, text = log_in(self.url)
        self.key, self.set_cookie = json.loads(text)["key"], headers["Set-Cookie"]
        self.headers = {"Cookie": self.set_cookie.partition(";")[0], "X-Treadle-Key": self.key}

    def call(self, method, route, body=None, headers=None):
        """The status and the text."""
        status, _, text = fetch(self.url, f"/ui-session/{self.key}{route}", method, body, headers or self.headers)
        return status, text

    def answer(self, address):
        status, text = self.call("GET", f"/console/page?address={quote(address)}")
        assert status == 200, text
        return json.loads(text)

    def page(self, address):
        return self.answer(address)["html"]
