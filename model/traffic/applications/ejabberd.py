"""Chat clients register, keep contacts, talk, publish, and search the archive and the directory."""

import os
import socket
from base64 import b64encode
from collections.abc import Mapping
from xml.sax.saxutils import escape

from .visitor import NAMES, WORDS, chance, day, phrase, pick, rng, some, some_of

HOST = "chat.invalid"
ROOMS = [f"{name}@conference.{HOST}" for name in ("lunch", "release")]
STREAM = f"<stream:stream xmlns='jabber:client' xmlns:stream='http://etherx.jabber.org/streams' to='{HOST}' version='1.0'>"
PUBSUB = "http://jabber.org/protocol/pubsub"


def element(name: str, namespace: str, content: str = "") -> str:
    return f"<{name} xmlns='{namespace}'>{content}</{name}>"


def form(kind: str, values: Mapping[str, str]) -> str:
    fields = "".join(
        f"<field var='{name}'><value>{escape(value)}</value></field>"
        for name, value in {"FORM_TYPE": kind, **values}.items()
    )
    return f"<x xmlns='jabber:x:data' type='submit'>{fields}</x>"


class Client:
    def __init__(self, name: str) -> None:
        self.name, self.requests = name, 0
        self.socket = socket.create_connection(("127.0.0.1", int(os.environ["PORT"])), timeout=20)
        self.send(STREAM, "</stream:features>")
        account = f"<username>{name}</username><password>recording</password>"
        self.ask("set", element("query", "jabber:iq:register", account))
        secret = b64encode(f"\0{name}\0recording".encode()).decode()
        sasl = "urn:ietf:params:xml:ns:xmpp-sasl"
        self.send(f"<auth xmlns='{sasl}' mechanism='PLAIN'>{secret}</auth>", "<success")
        self.send(STREAM, "</stream:features>")
        self.ask("set", element("bind", "urn:ietf:params:xml:ns:xmpp-bind"))
        self.ask("get", element("query", "jabber:iq:roster"))
        self.send("<presence/>")
        for room in ROOMS:
            self.send(f"<presence to='{room}/{name}'/>")

    def send(self, text: str, until: str = "") -> None:
        self.socket.sendall(text.encode())
        received = b""
        while until.encode() not in received:
            received += (chunk := self.socket.recv(65536))
            if not chunk:
                raise ConnectionError(received[-300:])

    def ask(self, kind: str, content: str, to: str = "") -> None:
        self.requests += 1
        key, target = f"id='request{self.requests}'", f"to='{to}'" if to else ""
        self.send(f"<iq type='{kind}' {key} {target}>{content}</iq>", key)


def someone() -> str:
    return f"{pick(NAMES)}@{HOST}"


def read_archive(client: Client) -> None:
    times = {edge: [f"{day()}T00:00:00Z"] for edge in ("start", "end")}
    wanted = some_of({"with": [someone(), f"{someone()}/phone"], **times}, 0)
    position = pick(["", "<before/>", "<before>1900000000000000</before>", "<after>1</after>"])
    page = element("set", "http://jabber.org/protocol/rsm", f"<max>20</max>{position}")
    query = form("urn:xmpp:mam:2", wanted) + page * chance(0.8)
    client.ask("set", element("query", "urn:xmpp:mam:2", query), pick(["", "", *ROOMS]))


def search_directory(client: Client) -> None:
    names = [*NAMES, "ca*", "O'Neil"]
    boxes = {"user": names, "fn": names, "nick": names, "locality": ["Zürich", "Os*"]}
    query = form("jabber:iq:search", some_of({**boxes, "orgname": WORDS}))
    client.ask("set", element("query", "jabber:iq:search", query), f"vjud.{HOST}")


def keep_contacts(client: Client) -> None:
    groups = "".join(f"<group>{escape(word)}</group>" for word in some(WORDS, 0, 2))
    removal = "subscription='remove'" * chance(0.2)
    contact = f"<item jid='{someone()}' {removal}>{groups}</item>"
    card = f"<FN>{escape(phrase())}</FN><NICKNAME>{client.name}</NICKNAME>"
    block = f"<item jid='spam{rng.randrange(3)}@{HOST}'/>"
    requests = [
        ("set", element("query", "jabber:iq:roster", contact), ""),
        ("set", element("vCard", "vcard-temp", card), ""),
        ("get", element("vCard", "vcard-temp"), someone()),
        ("get", element("query", "jabber:iq:last"), someone()),
        ("set", element(pick(["block", "unblock"]), "urn:xmpp:blocking", block), ""),
        ("set", element("query", "jabber:iq:private", element("notes", "storage:notes")), ""),
        ("set", "<prefs xmlns='urn:xmpp:mam:2' default='always'><always/><never/></prefs>", ""),
    ]
    client.ask(*pick(requests))
    client.send(f"<presence to='{someone()}' type='{pick(['subscribe', 'subscribed'])}'/>")


def publish(client: Client) -> None:
    node, item = f"node='{pick(WORDS[:4])}'", f"id='post{rng.randrange(5)}'"
    entry = element("entry", "http://www.w3.org/2005/Atom", escape(phrase()))
    requests = [
        ("set", f"<create {node}/>"),
        ("set", f"<publish {node}><item {item}>{entry}</item></publish>"),
        ("set", f"<retract {node}><item {item}/></retract>"),
        ("set", f"<{pick(['subscribe', 'unsubscribe'])} {node} jid='{client.name}@{HOST}'/>"),
        ("get", pick([f"<items {node}/>", f"<items {node} max_items='2'/>"])),
        ("get", pick(["<subscriptions/>", "<affiliations/>"])),
    ]
    kind, request = pick(requests)
    client.ask(kind, element("pubsub", PUBSUB, request), pick(["", f"pubsub.{HOST}"]))


def talk(client: Client) -> None:
    to, kind = (pick(ROOMS), "groupchat") if chance(0.3) else (someone(), "chat")
    client.send(f"<message to='{to}' type='{kind}'><body>{escape(phrase(2, 8))}</body></message>")


def main() -> None:
    for _ in range(12):
        clients = [Client(name) for name in rng.sample(NAMES, 3)]
        for _ in range(90):
            pick([talk, talk, read_archive, search_directory, keep_contacts, publish])(
                pick(clients)
            )
        for client in clients:
            client.send("</stream:stream>", "</stream:stream>")
            client.socket.close()


if __name__ == "__main__":
    main()
