"""Takes the pictures that people send in chat."""

import asyncio

from engine.files import ocr
from engine.queues.outbox import File
from engine.turn.skill import Skill
from engine.turn.transcript import Transcript
from engine.turn.turn import Turn
from skills.medication.checker import CHECKER
from skills.medication.photos.reading import read_page


class PhotosSkill(Skill):
    name = "photos"

    async def take_file(self, turn: Turn, file: File) -> Transcript | None:
        if not ocr.is_picture(file.content):
            return None
        reading = await asyncio.to_thread(read_page, await CHECKER.current(), await ocr.recognise(file.content))
        turn.hints.extend(f"图片里还有：{line}" for line in reading.aside)
        return Transcript(reading.text, reading.shown, reading.questions)
