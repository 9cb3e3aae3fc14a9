"""Made-up chats of any length, written as each app would export them."""

import csv
import html
import json
import random
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import NamedTuple

PEOPLE = ("Ana Reis", "Bo Lind", "Chloé Vane", "Dev Rao", "Eli Marsh", "Fen Okoro", "Gus Tully", "Hana Sato")


class Line(NamedTuple):
    number: int
    when: datetime
    person: int
    text: str

    @property
    def name(self):
        return PEOPLE[self.person]


def chat(count):
    """About nine words a message, with the repeats, emoji and line breaks of a real chat."""
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 8))) for _ in range(5000)]
    words += ["😂", "café", "so,", '"no"', "\nand"] * 20
    when = datetime(2019, 1, 13, tzinfo=UTC)
    for number in range(1, count + 1):
        when += timedelta(seconds=int(chance.expovariate(1 / 120)) + 1)
        text = "ok" if chance.random() < 0.05 else " ".join(chance.choices(words, k=chance.randint(1, 17)))
        yield Line(number, when, chance.randrange(len(PEOPLE)), text.strip())


def whatsapp(lines, folder):
    with (folder / "_chat.txt").open("w", encoding="utf-8") as out:
        out.writelines(f"[{line.when:%d/%m/%Y, %H:%M:%S}] {line.name}: {line.text}\n" for line in lines)


def json_lines(lines, folder):
    with (folder / "chat.jsonl").open("w", encoding="utf-8") as out:
        for line in lines:
            where = {"conversation": f"c{line.number // 200}", "id": str(line.number)}
            said = {"author": line.name, "text": line.text, "time": line.when.isoformat()}
            print(json.dumps(where | said), file=out)


def telegram(lines, folder):
    messages = (
        {
            "id": line.number,
            "type": "message",
            "date": f"{line.when:%Y-%m-%dT%H:%M:%S}",
            "date_unixtime": str(int(line.when.timestamp())),
            "from": line.name,
            "from_id": f"user{line.person}",
            "text": line.text,
            "text_entities": [{"type": "plain", "text": line.text}],
        }
        for line in lines
    )
    _write_list(folder / "result.json", '{"chats": {"list": [{"id": 1, "messages": [', messages, "]}]}}")


def telegram_html(lines, folder):
    for number, on_page in groupby(lines, lambda line: (line.number - 1) // 1000):
        with (folder / f"messages{number + 1 if number else ''}.html").open("w", encoding="utf-8") as out:
            out.write('<!DOCTYPE html>\n<html>\n<body>\n<div class="history">\n')
            for line in on_page:
                text = html.escape(line.text).replace("\n", "<br>")
                out.write(
                    f'<div class="message default clearfix" id="message{line.number}">\n<div class="body">\n'
                    f'<div class="pull_right date details" title="{line.when:%d.%m.%Y %H:%M:%S}">\n</div>\n'
                    f'<div class="from_name">\n{line.name}\n</div>\n'
                    f'<div class="text">\n{text}\n</div>\n</div>\n</div>\n'
                )
            out.write("</div>\n</body>\n</html>\n")


def line_text(lines, folder):
    with (folder / "chat.txt").open("w", encoding="utf-8") as out:
        out.write("[LINE] Chat history in Hikers\n")
        for day, of_day in groupby(lines, lambda line: line.when.date()):
            out.write(f"\n{day:%Y/%m/%d(%a)}\n")
            for line in of_day:
                text = '"{}"'.format(line.text.replace('"', '""')) if "\n" in line.text else line.text
                out.write(f"{line.when:%H:%M}\t{line.name}\t{text}\n")


def sigtop(lines, folder):
    with (folder / "Hikers.txt").open("w", encoding="utf-8") as out:
        out.write("Conversation: Hikers\n\n")
        out.writelines(
            f"From: {line.name} (+155501{line.person})\nType: incoming\n"
            f"Sent: {line.when:%a, %d %b %Y %H:%M:%S %z}\n\n{line.text}\n\n"
            for line in lines
        )


def messenger(lines, folder):
    def garbled(text):
        return text.encode().decode("latin-1")

    messages = (
        {
            "sender_name": garbled(line.name),
            "timestamp_ms": int(line.when.timestamp()) * 1000 + 317,
            "content": garbled(line.text),
            "is_geoblocked_for_viewer": False,
        }
        for line in lines
    )
    _write_list(folder / "message_1.json", '{"participants": [], "messages": [', messages, "]}")


def discord_chat_exporter(lines, folder):
    messages = (
        {
            "id": str(10**18 + line.number),
            "type": "Default",
            "timestamp": line.when.isoformat(),
            "timestampEdited": None,
            "callEndedTimestamp": None,
            "isPinned": False,
            "content": line.text,
            "author": {
                "id": str(10**17 + line.person),
                "name": line.name.lower(),
                "discriminator": "0000",
                "nickname": line.name,
                "color": None,
                "isBot": False,
                "roles": [],
                "avatarUrl": "https://cdn.example.com/avatars/0.png",
            },
            **{key: [] for key in ("attachments", "embeds", "stickers", "reactions", "mentions")},
        }
        for line in lines
    )
    _write_list(folder / "general.json", '{"channel": {"id": "7"}, "messages": [', messages, "]}")


def discord_package(lines, folder):
    (folder / "c7").mkdir()
    messages = (
        {"ID": 10**18 + line.number, "Timestamp": f"{line.when:%F %T}", "Contents": line.text}
        for line in lines
    )
    _write_list(folder / "c7" / "messages.json", "[", messages, "]")


def slack(lines, folder):
    users = [{"id": f"U{number}", "real_name": name} for number, name in enumerate(PEOPLE)]
    _write_list(folder / "users.json", "[", users, "]")
    (folder / "general").mkdir()
    for day, said in groupby(lines, key=lambda line: line.when.date()):
        messages = (
            {
                "user": f"U{line.person}",
                "type": "message",
                "ts": f"{line.when.timestamp():.6f}",
                "text": line.text,
            }
            for line in said
        )
        _write_list(folder / "general" / f"{day}.json", "[", messages, "]")


def spreadsheet(lines, folder):
    rows = ((f"{line.when:%m/%d/%Y %I:%M %p}", line.name, line.text) for line in lines)
    _write_table(folder / "chat.csv", ("Date", "Sender", "Message"), rows)


def pairs(lines, folder):
    rows = ((prompt.text, reply.text) for prompt, reply in zip(lines, lines, strict=True))
    _write_table(folder / "pairs.csv", ("prompt", "response"), rows)


def _write_list(path, opening, records, closing):
    with path.open("w", encoding="utf-8") as out:
        out.write(opening)
        out.writelines(",\n" * bool(place) + json.dumps(record) for place, record in enumerate(records))
        out.write(closing)


def _write_table(path, header, rows):
    with path.open("w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out)
        writer.writerow(header)
        writer.writerows(rows)


WRITERS = {
    writer.__name__: writer
    for writer in (
        whatsapp,
        telegram,
        telegram_html,
        line_text,
        sigtop,
        messenger,
        discord_chat_exporter,
        discord_package,
        slack,
        spreadsheet,
        pairs,
        json_lines,
    )
}
