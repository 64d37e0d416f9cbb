"""``python -m bench.rigs.monitor_client URL``: what the monitor's page asks of the server, without its drawing."""

import asyncio
import sys

import aiohttp

_FRAMES_PER_RECEIPT = 8


async def watch(url: str) -> None:
    async with aiohttp.ClientSession() as client, client.ws_connect(url.replace("/?", "/socket?")) as socket:
        frames = 0
        async for message in socket:
            if "stopped" in message.json():
                return
            frames += 1
            if frames % _FRAMES_PER_RECEIPT == 0:
                await socket.send_json({"do": "seen"})


if __name__ == "__main__":
    asyncio.run(watch(sys.argv[1]))
