"""All that this skill tells the model."""

NOT_STARTED = "没有执行：病例已在分析，或这里不能分析病例。"
