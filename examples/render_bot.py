import asyncio
import io
import os

from aiogram import Bot, Dispatcher, filters, types
from PIL import Image
from taskbell import Bell
from taskbell.aiogram import tasks_router

dispatcher, gpu = Dispatcher(), asyncio.Semaphore(1)  # One render at a time; the rest queue.


@dispatcher.message(filters.Command("render"))
async def render(message: types.Message, bell: Bell) -> None:
    async with bell.task("Render", asked_in=message, queued=True) as task, gpu:
        await task.start()
        for frame in range(1, 51):
            await asyncio.sleep(0.2)  # Your work goes here.
            await task.progress(frame, 50, "frames")  # Moves the bar, and leaves the block after Stop.
        picture = io.BytesIO()
        Image.effect_mandelbrot((640, 480), (-2.2, -1.2, 1, 1.2), 100).save(picture, "PNG")
        task.attach(picture.getvalue(), "render.png")


async def main() -> None:
    bell = await Bell.start("bot-state")
    dispatcher.include_router(tasks_router(bell))  # /tasks, buttons, replies and sending
    await dispatcher.start_polling(Bot(os.environ["BOT_TOKEN"]), bell=bell)


asyncio.run(main())
