"""Turning memory on and off, in the same words for `/memory` and `sociolect memory`."""

from sociolect.bot.store import groups, imports, memories, servers
from sociolect.bot.store.database import Database
from sociolect.bot.wording import counted
from sociolect.engines import SociolectError


async def switch(db: Database, server: str, on: bool, number: int | None, voice: str | None) -> str:
    """Switch one import, one voice or, with neither, the server. Returns how things then stand."""
    if number is not None and voice is not None:
        raise SociolectError("Give an import or a voice, not both.")
    if number is not None:
        await memories.switch_import(db, server, (await imports.extent(db, server, number)).key, on)
    elif voice is not None:
        await memories.switch_group(db, server, (await groups.find(db, server, voice)).name, on)
    else:
        await memories.switch_server(db, server, on)
    await servers.revise(db, server)  # a conversation may hold lines that it was shown before
    return await overview(db, server)


async def overview(db: Database, server: str) -> str:
    if not await memories.is_on(db, server):
        return "Memory is off in this server: nothing is recalled."
    lines = ["Memory is on: anyone in this server can hear from me what was said in a recalled chat."]
    switches = await memories.import_switches(db, server)
    listed: dict[str, list[int] | list[str]] = {
        "Imports recalled": [key for key, on in switches.items() if on],
        "Imports not recalled": [key for key, on in switches.items() if not on],
        "Voices and groups not recalled": await memories.groups_off(db, server),
    }
    lines += [f"{title}: {', '.join(map(str, each))}" for title, each in listed.items() if each]
    indexed, waiting = await memories.counts(db, server)
    lines.append(
        f"Indexed: {counted(indexed, 'line')}, {indexed - waiting:,} of them by meaning as well as by words. "
        "Training brings that up to date."
    )
    return "\n".join(lines)
