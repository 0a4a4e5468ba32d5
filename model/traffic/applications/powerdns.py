"""A hosting panel keeps zones through the API, an operator uses pdnsutil, and resolvers ask."""

import os
import socket
import struct
import subprocess

from .visitor import NAMES, WORDS, Visitor, chance, phrase, pick, rng, some

SERVER = "api/v1/servers/localhost"
HOSTS = ["www", "mail", "shop", "*.dev", "vpn.office"]
QUESTION_TYPES = {"A": 1, "NS": 2, "SOA": 6, "MX": 15, "TXT": 16, "DS": 43, "DNSKEY": 48}


def resolve(name: str) -> None:
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    header = struct.pack(">6H", 1, 0, 1, 0, 0, 1)
    question = labels + struct.pack(">2H", pick(list(QUESTION_TYPES.values())), 1)
    wants_signatures = struct.pack(">BHHIH", 0, 41, 1232, 0x8000, 0)
    with socket.socket(type=socket.SOCK_DGRAM) as resolver:
        resolver.settimeout(20)
        resolver.connect(("127.0.0.1", int(os.environ["DNS_PORT"])))
        resolver.send(header + question + wants_signatures)
        resolver.recv(4096)


def edit(panel: Visitor, zone: str) -> None:
    contents = {
        "A": f"192.0.2.{rng.randint(1, 99)}",
        "MX": f"10 mail.{zone}",
        "TXT": '"v=spf1 -all"',
    }
    kind = pick(list(contents))
    change = {
        "name": f"{pick(HOSTS)}.{zone}",
        "type": kind,
        "ttl": pick([300, 3600]),
        "changetype": pick(["REPLACE", "REPLACE", "DELETE"]),
        "records": [{"content": contents[kind], "disabled": chance(0.1)}],
        "comments": [{"content": phrase(), "account": pick(NAMES)}] * chance(0.4),
    }
    panel.call("PATCH", f"{SERVER}/zones/{zone}", {"rrsets": [change]})


def administer(panel: Visitor, zone: str) -> None:
    home, key = f"{SERVER}/zones/{zone}", f"{SERVER}/tsigkeys"
    requests: list[tuple[str, str, object]] = [
        ("PUT", home, {"account": pick(NAMES), "kind": pick(["Native", "Master"])}),
        ("PUT", home, {"dnssec": True, "nsec3param": pick(["", "1 0 0 -"])}),
        ("PUT", home, {"catalog": "catalog.invalid."}),
        ("PUT", f"{home}/rectify", {}),
        ("PUT", f"{home}/metadata/X-NOTE", {"kind": "X-NOTE", "metadata": some(WORDS)}),
        (
            "POST",
            f"{home}/cryptokeys",
            {"keytype": "zsk", "algorithm": "ecdsa256", "active": False},
        ),
        (
            "PUT",
            f"{home}/cryptokeys/{rng.randint(1, 6)}",
            {"active": chance(0.5), "published": chance(0.5)},
        ),
        ("POST", key, {"name": pick(NAMES), "algorithm": "hmac-sha256"}),
        ("DELETE", f"{key}/{pick(NAMES)}.", {}),
    ]
    panel.call(*pick(requests))
    panel.get(pick([home, f"{home}/export", f"{home}/metadata", key, f"{SERVER}/zones"]))
    pattern = pick([f"*{pick(WORDS)}*", f"{pick(HOSTS)}*", "192.0.2.?"])
    panel.get(f"{SERVER}/search-data", {"q": pattern, "max": 50})


def operate(zone: str) -> None:
    commands = [
        *([verb, zone] for verb in ("check-zone", "show-zone", "list-zone", "increase-serial")),
        *([verb, zone] for verb in ("secure-zone", "disable-dnssec", "rectify-zone")),
        *([verb] for verb in ("list-all-zones", "list-keys", "list-autoprimaries")),
        ["add-record", zone, pick(NAMES), "A", "192.0.2.7"],
        ["delete-rrset", zone, pick(NAMES), "A"],
        ["list-member-zones", "catalog.invalid"],
    ]
    subprocess.run(["pdnsutil", "--config-dir=.", *pick(commands)], capture_output=True)


def main() -> None:
    panel = Visitor({"X-API-Key": "recording"})
    panel.call("POST", f"{SERVER}/zones", {"name": "catalog.invalid.", "kind": "Producer"})
    zones: list[str] = []
    for word in WORDS[:12]:
        zones.append(f"{word}.invalid.")
        zone = {"name": zones[-1], "kind": "Native", "nameservers": ["ns.hosting.invalid."]}
        panel.call("POST", f"{SERVER}/zones", zone)
        for _ in range(15):
            edit(panel, pick(zones))
            administer(panel, pick(zones))
            resolve(pick(["", "www.", "old.", "app.dev.", "office."]) + pick(zones))
            if chance(0.3):
                operate(pick(zones))
        if chance(0.25):
            panel.request("DELETE", f"{SERVER}/zones/{zones.pop(0)}")
    print(dict(panel.statuses))


if __name__ == "__main__":
    main()
