"""What is said about serious events and prohibited drugs, in one place for a clinician to review."""

# In chat, when an event is told of
STARTED, ALREADY_RUNNING = "已开始计时", "已在计时"
NO_CLOCK = "⚠️这可能是 SAE，请立即告知 PI 并上报。还没有开始计时："
NAME_IN_FULL = "请带上完整编号再说一次。"
NAME_THEM = "请带上受试者编号再说一次。"
IF_A_PARTICIPANT = "⚠️如果说的是受试者，这可能是 SAE，请立即告知 PI 并上报。带上编号再说一次，杏林才会开始计时。"
WAS_CLOSED = "{id} 的 SAE 计时已于{when} 关闭。若是新的事件，请立即上报，并回复“{id} 新SAE”。"
STILL_RUNNING = "没有新开计时；原有的计时还在继续。"
PI_IS_TOLD = "会提醒 PI {names}，直到关闭。"
NO_PI = "⚠️名单里没有 PI，请电话告知。"
ASK_WHEN_LEARNED = "团队最早是什么时候得知的？请回复如“昨晚9点”，或“{id} 获知时间 昨晚9点”。"

# Changing or closing a clock
READ_ONLY = "没有记录：你对这位受试者只有查看权限。"
ONLY_PI_POSTPONES = "没有记录：把获知时间往后改会推迟期限，只有 PI 可以改。"
ONLY_PI_CLOSES = "没有关闭：只有 PI 能关闭 SAE 计时，提醒会继续。"
NEEDS_OUTCOME = "没有关闭：请写明处理结果。"
HOW_TO_CLOSE = "杏林不会代为上报。报申办方和伦理后由 PI 回复“关闭SAE {id} 已上报”，或写明不是 SAE 的理由。"

# Drugs
NO_LIST = "研究配置里没有禁用药清单，未核对，请查方案。"
PROHIBITED = "⛔ {drug}属于方案禁用药“{entry}”。{note}"
MAYBE_PROHIBITED = "❓ {drug}可能属于方案禁用药“{entry}”。{note}"
UNKNOWN_DRUG = "❓ 不认识“{drug}”，未能核对禁用药。"
NOT_LISTED = "{drug}未对上禁用药清单（不等于可以用）。"
DOCTOR_DECIDES = "用不用由研究医生决定；已经用了的请记入合并用药。"
