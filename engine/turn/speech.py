"""Voice to text, behind any OpenAI-compatible /audio/transcriptions. Sound cannot be masked, so it is opt-in."""

import asyncio
import io
import logging
import wave
from concurrent.futures import ThreadPoolExecutor

from pydantic import Field, HttpUrl, SecretStr

from engine import extras
from engine.errors import UserError
from engine.settings import Section
from engine.turn.engine import Service
from engine.turn.transcript import Transcript

log = logging.getLogger(__name__)

RATE = 16_000
MAX_SECONDS = 65  # WeChat records for a minute at most
OFF = "这里没有开通语音识别，这条没有处理。请打字，或用输入法的语音转文字。"
NOT_HEARD = "这条语音没能识别。请再说一次，或打字发给我。"

_THREADS = ThreadPoolExecutor(4, "speech")  # a slow endpoint takes none of the threads that turns need


class SpeechSettings(Section):
    base_url: HttpUrl
    api_key: SecretStr = SecretStr("none")
    name: str
    timeout_seconds: float = Field(30, gt=0)


def heard(text: str) -> Transcript:
    return Transcript(text, f"听到的是：{text}")


class Speech(Service):
    name = "speech"

    def __init__(self, settings: SpeechSettings | None) -> None:
        self._settings = settings

    def require(self) -> SpeechSettings:
        if self._settings is None:
            raise UserError(OFF)
        return self._settings

    async def transcribe(self, amr: bytes) -> Transcript:
        """Raises a UserError if nothing was heard."""
        return heard(await asyncio.get_running_loop().run_in_executor(_THREADS, _transcribe, self.require(), amr))


def _transcribe(settings: SpeechSettings, amr: bytes) -> str:
    import openai

    file = ("voice.wav", _as_wav(amr), "audio/wav")
    key, seconds = settings.api_key.get_secret_value(), settings.timeout_seconds
    try:
        with openai.OpenAI(base_url=str(settings.base_url), api_key=key, timeout=seconds, max_retries=1) as client:
            text = client.audio.transcriptions.create(model=settings.name, file=file, response_format="json").text
        text = "".join(filter(str.isprintable, " ".join(text.split())))
    except (openai.OpenAIError, AttributeError, ValueError) as error:  # the last two: an answer of another shape
        log.warning("a voice message was not transcribed", extra={"why": type(error).__name__})
        raise UserError(NOT_HEARD) from None
    if not text:
        raise UserError(NOT_HEARD)
    return text


def _as_wav(amr: bytes) -> bytes:
    """Few endpoints take WeChat's AMR, and all take this."""
    extras.require_in_chat("voice", "识别语音", "av")
    import av

    if not amr.startswith(b"#!AMR"):
        raise UserError("这种语音格式我听不了。请打字发给我。")
    buffer, resampler = io.BytesIO(), av.AudioResampler("s16", "mono", RATE)
    try:
        with av.open(io.BytesIO(amr), "r", "amr") as source, wave.open(buffer, "wb") as wav:
            wav.setparams((1, 2, RATE, 0, "NONE", ""))
            for frame in (each for decoded in source.decode(audio=0) for each in resampler.resample(decoded)):
                wav.writeframes(bytes(frame.planes[0])[: 2 * frame.samples])
                if wav.tell() > MAX_SECONDS * RATE:
                    raise UserError("语音超过一分钟，没有处理。请分几条说。")
    except av.FFmpegError:
        raise UserError(NOT_HEARD) from None
    return buffer.getvalue()
