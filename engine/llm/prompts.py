"""All that the client itself tells the model."""

STRUCTURED = "{instruction}\n\n只输出一个 json 对象，符合此 JSON Schema：{schema}"
BAD_JSON = "json 有误：{mistakes}。请重新输出完整的 json。"
CALL_WAS_TEXT = (
    "你把工具调用写在了正文里，它没有执行，用户也没有看到。"
    "要用工具，请通过函数调用发出；不用工具，就直接回答，正文里不要写工具名或调用标记。"
)
